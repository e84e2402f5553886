import { toast } from '@/ui/Toasts';
import { canNotify, useNotifications } from './notifications';

/** Turns this browser's notifications on or off. */
export function NotifyToggle() {
  const wanted = useNotifications((state) => state.wanted);

  async function choose(on: boolean) {
    const refused = on && (await Notification.requestPermission()) !== 'granted';
    if (refused) toast('The browser does not allow notifications from this site.');
    useNotifications.setState({ wanted: on && !refused });
  }

  if (!canNotify()) return <p className="muted small">Browser notifications need HTTPS or localhost.</p>;
  return (
    <label className="row">
      <input type="checkbox" checked={wanted} onChange={(event) => void choose(event.target.checked)} />
      Notify me in this browser when a run ends, pauses or needs an answer
    </label>
  );
}
