const CONTROLS = 'a, button, label, select, input:is([type=checkbox], [type=radio]), [role=option]';

/** Safari does not count taps, so two that are this close are taken for a double tap. */
const DOUBLE_TAP = { ms: 350, pixels: 24 };

/**
 * A press often changes what lies under the pointer: Pause gives way to Stop, and Send to Stop. So the
 * second half of a double click presses nothing. A control that is meant to repeat has `data-repeats`.
 */
export function ignoreSecondClicks() {
  let lastTap: PointerEvent | undefined;
  let secondTap = false;

  function noteTap(event: PointerEvent) {
    const touched = event.pointerType === 'touch';
    secondTap = touched && lastTap !== undefined && areClose(lastTap, event);
    lastTap = touched ? event : undefined;
  }

  function ignore(event: MouseEvent) {
    // A click that came from the keyboard has a count of 0.
    const second = event.detail > 1 || (event.detail === 1 && secondTap);
    const control = event.target instanceof Element && event.target.closest(CONTROLS);
    if (!second || !control || control.hasAttribute('data-repeats')) return;
    event.preventDefault();
    event.stopPropagation();
  }

  addEventListener('pointerdown', noteTap, { capture: true });
  // A select opens before the click.
  addEventListener('mousedown', ignore, { capture: true });
  addEventListener('click', ignore, { capture: true });
}

function areClose(first: PointerEvent, second: PointerEvent): boolean {
  const distance = Math.hypot(second.clientX - first.clientX, second.clientY - first.clientY);
  return second.timeStamp - first.timeStamp < DOUBLE_TAP.ms && distance < DOUBLE_TAP.pixels;
}
