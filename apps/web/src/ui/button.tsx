import { LoaderCircle, type LucideIcon } from "lucide-react";
import type { ComponentProps, ReactNode } from "react";
import { Link } from "./link.tsx";

const VARIANTS = {
  primary: "bg-accent text-on-accent shadow-panel inset-shadow-2xs inset-shadow-surface/20 hover:bg-accent/90",
  secondary: "border border-edge bg-surface shadow-panel hover:bg-sunken",
  quiet: "text-muted hover:bg-sunken hover:text-ink",
  danger: "bg-bad text-on-accent shadow-panel hover:bg-bad/90",
};

interface Look {
  readonly variant?: keyof typeof VARIANTS;
  readonly icon?: LucideIcon;
}

function classesOf(variant: Look["variant"] = "secondary", hasText: boolean): string {
  return `inline-flex h-9 shrink-0 items-center justify-center gap-1.5 rounded-lg font-medium whitespace-nowrap transition-colors disabled:pointer-events-none disabled:opacity-50 ${hasText ? "px-3" : "w-9"} ${VARIANTS[variant]}`;
}

export function Spinner(): ReactNode {
  return <LoaderCircle className="motion-safe:animate-spin" />;
}

type ButtonProps = Look & Omit<ComponentProps<"button">, "className"> & { readonly busy?: boolean };

export function Button({ variant, icon: Icon, busy, children, onClick, ...rest }: ButtonProps): ReactNode {
  return (
    // A busy button ignores clicks but is not `disabled`, which would take the keyboard's focus away.
    <button
      type="button"
      className={classesOf(variant, Boolean(children))}
      aria-disabled={busy}
      onClick={busy ? (event) => event.preventDefault() : onClick}
      {...rest}
    >
      {busy ? <Spinner /> : Icon && <Icon />}
      {children}
    </button>
  );
}

export function LinkButton({ variant, icon: Icon, children, ...rest }: Look & ComponentProps<typeof Link>): ReactNode {
  return (
    <Link className={classesOf(variant, true)} {...rest}>
      {Icon && <Icon />}
      {children}
    </Link>
  );
}
