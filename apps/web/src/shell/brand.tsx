import type { PropsWithChildren, ReactNode } from "react";
import { PageTitle } from "../ui/layout.tsx";

export function Brand(): ReactNode {
  return (
    <span className="flex items-center gap-2.5 text-base font-semibold tracking-tight">
      <span className="size-7 bg-[url(/icon.svg)] bg-contain" />
      Rowtide
    </span>
  );
}

const SWELLS = [0, 2, 5, 9, 14];

/** The mark, drawn large: rows that turn into waves. */
export function Tide(): ReactNode {
  return (
    <svg aria-hidden="true" viewBox="0 0 600 96" className="w-full fill-none stroke-accent mask-x-from-70%">
      {SWELLS.map((swell, row) => (
        <path
          key={swell}
          d={`M0 ${8 + row * 19}q30 ${-swell} 60 0${"t60 0".repeat(9)}`}
          strokeWidth={2}
          opacity={0.2 + row * 0.2}
        />
      ))}
    </svg>
  );
}

/** A page outside the signed-in app: one card under the mark. */
export function Doorstep({ title, children }: PropsWithChildren<{ readonly title: string }>): ReactNode {
  return (
    <main className="mx-auto flex min-h-dvh max-w-md flex-col items-center justify-center gap-6 p-4 pb-24">
      <PageTitle title={title} />
      <Tide />
      <Brand />
      <div className="panel w-full space-y-4 p-6">
        <h1 className="text-lg font-semibold tracking-tight">{title}</h1>
        {children}
      </div>
    </main>
  );
}
