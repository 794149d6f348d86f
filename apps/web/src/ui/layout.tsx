import { ChevronLeft, type LucideIcon } from "lucide-react";
import { type PropsWithChildren, type ReactNode, useId } from "react";
import { Link } from "./link.tsx";

interface HeadedProps extends PropsWithChildren {
  readonly title: string;
  readonly description?: ReactNode;
}

interface PageHeaderProps extends HeadedProps {
  readonly parent?: { readonly href: string; readonly label: string };
  readonly badge?: ReactNode;
}

export function Actions({ children }: PropsWithChildren): ReactNode {
  return <div className="flex flex-wrap items-center gap-2 empty:hidden">{children}</div>;
}

/** React puts it in the document's head, ahead of the layout's own. */
export function PageTitle({ title }: { readonly title: string }): ReactNode {
  return <title>{`${title} · Rowtide`}</title>;
}

/** Its children are the page's actions. */
export function PageHeader({ title, description, parent, badge, children }: PageHeaderProps): ReactNode {
  return (
    <header className="flex flex-wrap items-end justify-between gap-4">
      <PageTitle title={title} />
      <div className="min-w-0 space-y-0.5">
        {parent && (
          <Link
            href={parent.href}
            className="-ml-1 flex w-fit items-center gap-0.5 rounded text-xs font-medium text-muted hover:text-ink"
          >
            <ChevronLeft />
            {parent.label}
          </Link>
        )}
        <div className="flex flex-wrap items-center gap-x-3 gap-y-1">
          <h1 className="min-w-0 text-[1.375rem]/9 font-semibold tracking-tight">{title}</h1>
          {badge}
        </div>
        {description && <div className="text-muted">{description}</div>}
      </div>
      <Actions>{children}</Actions>
    </header>
  );
}

export function Card({
  title,
  description,
  action,
  children,
}: HeadedProps & { readonly action?: ReactNode }): ReactNode {
  const id = useId();
  return (
    <section aria-labelledby={id} className="panel min-w-0">
      <div className="flex min-h-13 flex-wrap items-center justify-between gap-x-4 gap-y-2 border-b px-4 py-2 @max-lg:py-3">
        <div className="min-w-0 py-1">
          <h2 id={id} className="font-semibold">
            {title}
          </h2>
          {description && <p className="text-xs text-muted">{description}</p>}
        </div>
        {action}
      </div>
      {children}
    </section>
  );
}

/** A headed part of a form's panel. */
export function Section({ title, description, children }: HeadedProps): ReactNode {
  const id = useId();
  return (
    <section aria-labelledby={id} className="space-y-3 p-4">
      <div>
        <h2 id={id} className="font-medium">
          {title}
        </h2>
        <p className="text-xs text-muted">{description}</p>
      </div>
      {children}
    </section>
  );
}

export function IconTile({ icon: Icon }: { readonly icon: LucideIcon }): ReactNode {
  return (
    <span className="grid size-9 shrink-0 place-items-center rounded-lg border bg-canvas text-muted">
      <Icon className="size-4.5" />
    </span>
  );
}

export function Empty({ icon, title, description, children }: HeadedProps & { readonly icon: LucideIcon }): ReactNode {
  return (
    <div className="flex flex-col items-center gap-3 px-6 py-10 text-center">
      <IconTile icon={icon} />
      <div className="max-w-sm space-y-1">
        <p className="font-medium">{title}</p>
        {description && <p className="text-muted">{description}</p>}
      </div>
      {children}
    </div>
  );
}
