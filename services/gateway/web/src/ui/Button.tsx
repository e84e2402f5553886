import type { LucideIcon } from 'lucide-react';
import type { ComponentProps } from 'react';

interface Props extends ComponentProps<'button'> {
  icon?: LucideIcon;
  variant?: 'primary' | 'quiet' | 'danger';
}

export function Button({ icon: Icon, variant, className = '', children, ...rest }: Props) {
  return (
    <button type="button" className={`button ${variant ?? ''} ${className}`} {...rest}>
      {Icon && <Icon />}
      {children}
    </button>
  );
}

export function IconButton({ label, className = '', ...rest }: Props & { icon: LucideIcon; label: string }) {
  return <Button variant="quiet" className={`icon ${className}`} aria-label={label} title={label} {...rest} />;
}
