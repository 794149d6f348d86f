import type { PropsWithChildren, ReactNode } from "react";

export function Brand(): ReactNode {
  return (
    <span className="flex items-center gap-2.5 text-base font-semibold tracking-tight">
      <span className="size-7 bg-[url(/icon.svg)] bg-contain" />
      Rowtide
    </span>
  );
}

/** A page outside the signed-in app: one card under the mark. */
export function Doorstep({ title, children }: PropsWithChildren<{ readonly title: string }>): ReactNode {
  return (
    <main className="mx-auto flex min-h-dvh max-w-md flex-col items-center justify-center gap-6 p-4 pb-24">
      <Brand />
      <div className="panel w-full space-y-4 p-6 shadow-xs">
        <h1 className="text-lg font-semibold tracking-tight">{title}</h1>
        {children}
      </div>
    </main>
  );
}
