import { ArrowDown, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { IconTile } from "../ui/layout.tsx";
import { Link } from "../ui/link.tsx";
import { TONES, type Tone } from "../ui/tone.tsx";

export interface Stop {
  readonly href?: string;
  readonly icon: LucideIcon;
  readonly title: string;
  readonly detail: string;
  /** Says how it is doing. */
  readonly state?: ReactNode;
  /** That of the line between it and the middle. */
  readonly tone: Tone;
}

function Box({ href, icon, title, detail, state }: Omit<Stop, "tone">): ReactNode {
  const content = (
    <>
      <IconTile icon={icon} />
      <span className="min-w-0 flex-1">
        <span className="block truncate font-medium">{title}</span>{" "}
        <span className="block truncate text-xs text-muted">{detail}</span>{" "}
        {state && <span className="mt-1 flex items-center gap-2 text-xs">{state}</span>}
      </span>
    </>
  );
  const classes = "panel flex w-full min-w-0 items-center gap-3 p-3";
  return href ? (
    <Link href={href} className={`${classes} transition-colors hover:border-edge`}>
      {content}
    </Link>
  ) : (
    <div className={`${classes} border-accent bg-accent/5`}>{content}</div>
  );
}

/** Its rows are equally high, so that the lines know where each one's middle is without measuring. */
function Column({ label, stops }: { readonly label: string; readonly stops: readonly Stop[] }): ReactNode {
  return (
    <ul aria-label={label} className="grid min-w-0 auto-rows-fr grid-cols-1">
      {stops.map((stop, index) => (
        <li key={index} className="flex items-center py-1">
          <Box {...stop} />
        </li>
      ))}
    </ul>
  );
}

function Lines({ stops, isMirrored }: { readonly stops: readonly Stop[]; readonly isMirrored?: boolean }): ReactNode {
  return (
    <div className="relative">
      <ArrowDown className="mx-auto my-1 text-muted @3xl:hidden" />
      <svg
        aria-hidden
        viewBox="0 0 100 100"
        preserveAspectRatio="none"
        className={`absolute size-full @max-3xl:hidden ${isMirrored ? "-scale-x-100" : ""}`}
      >
        {stops.map(({ tone }, index) => {
          const y = ((index + 0.5) / stops.length) * 100;
          return (
            <path
              key={index}
              d={`M0 ${y} C50 ${y} 50 50 100 50`}
              vectorEffect="non-scaling-stroke"
              strokeDasharray={tone === "good" ? undefined : "4 4"}
              className={`fill-none stroke-current stroke-[1.5] ${TONES[tone].text}`}
            />
          );
        })}
      </svg>
    </div>
  );
}

interface FlowPictureProps {
  readonly from: readonly Stop[];
  readonly middle: Omit<Stop, "tone">;
  readonly to: readonly Stop[];
}

export function FlowPicture({ from, middle, to }: FlowPictureProps): ReactNode {
  return (
    <div className="grid grid-cols-1 px-4 py-3 @3xl:grid-cols-[minmax(0,1fr)_3.5rem_minmax(0,0.9fr)_3.5rem_minmax(0,1fr)]">
      <Column label="What feeds it" stops={from} />
      <Lines stops={from} />
      <div className="flex items-center">
        <Box {...middle} />
      </div>
      <Lines stops={to} isMirrored />
      <Column label="Where it goes" stops={to} />
    </div>
  );
}
