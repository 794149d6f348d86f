import type { PropsWithChildren, ReactNode } from "react";
import { TONES, type Tone } from "./tone.tsx";

interface NoticeProps extends PropsWithChildren {
  readonly tone: Tone;
  readonly title: string;
  readonly action?: ReactNode;
}

export function Notice({ tone, title, action, children }: NoticeProps): ReactNode {
  const { text, wash, icon: Icon } = TONES[tone];
  return (
    <div role={tone === "bad" ? "alert" : "status"} className={`flex flex-wrap gap-3 rounded-xl border p-3.5 ${wash}`}>
      <Icon className={`mt-0.5 ${text}`} />
      <div className="min-w-0 flex-1 basis-48 space-y-1">
        <p className="font-medium">{title}</p>
        {children}
      </div>
      {action}
    </div>
  );
}

/** What is wrong with one row of a list, across the row's whole grid. */
export function Remark({ tone, text }: { readonly tone: Tone; readonly text: string }): ReactNode {
  const { text: colour, wash, icon: Icon } = TONES[tone];
  return (
    <span className={`col-span-full flex gap-2 rounded-lg px-2.5 py-1.5 text-xs ${colour} ${wash}`}>
      <Icon className="mt-0.5 size-3.5" />
      <span className="line-clamp-2 min-w-0">{text}</span>
    </span>
  );
}

/** Messages quote commands and names in backticks. */
export function Prose({ text }: { readonly text: string }): ReactNode {
  return text.split(/`([^`]+)`/).map((part, index) =>
    index % 2 === 0 ? (
      part
    ) : (
      <code key={index} className="text-xs text-ink">
        {part}
      </code>
    ),
  );
}

interface ErrorNoticeProps extends PropsWithChildren {
  readonly error: { readonly message: string; readonly hint?: string; readonly code?: string } | null | undefined;
  readonly tone?: Tone;
  readonly action?: ReactNode;
}

/** What went wrong and its remedy. Nothing, while there is no error. */
export function ErrorNotice({ error, tone = "bad", action, children }: ErrorNoticeProps): ReactNode {
  if (!error) return null;
  return (
    <Notice tone={tone} title={error.message} action={action}>
      {error.hint && (
        <p className="whitespace-pre-line text-muted">
          <Prose text={error.hint} />
        </p>
      )}
      {children}
      {error.code && <p className="font-mono text-xs text-muted">{error.code}</p>}
    </Notice>
  );
}
