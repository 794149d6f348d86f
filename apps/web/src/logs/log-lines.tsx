import type { LogLine } from "@rowtide/control/api-types";
import { ArrowDown } from "lucide-react";
import { Fragment, memo, type PropsWithChildren, type ReactNode, useLayoutEffect, useRef } from "react";
import { jobPage } from "../connections/addresses.ts";
import { formatClock, formatDay } from "../format.ts";
import { Button } from "../ui/button.tsx";
import { Link } from "../ui/link.tsx";

const LEVELS: Readonly<Record<LogLine["level"], { label: string; look: string }>> = {
  info: { label: "", look: "hover:bg-sunken/60" },
  warn: { label: "Warning: ", look: "bg-warn-wash text-warn" },
  error: { label: "Error: ", look: "bg-bad-wash text-bad" },
};

function Marked({ text, search }: { readonly text: string; readonly search: string }): ReactNode {
  if (!search) return text;
  const pattern = new RegExp(`(${search.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");
  return text.split(pattern).map((part, index) =>
    index % 2 === 0 ? (
      part
    ) : (
      <mark key={index} className="rounded-xs bg-accent text-on-accent">
        {part}
      </mark>
    ),
  );
}

interface Context {
  readonly search: string;
  /** With it, each line links to its job. */
  readonly connectionId: string | undefined;
}

const Line = memo(function Line({ line, search, connectionId }: Context & { readonly line: LogLine }): ReactNode {
  const { time, level, jobId, message } = line;
  return (
    <p className={`flex flex-wrap gap-x-3 px-4 py-0.5 ${LEVELS[level].look}`}>
      <time dateTime={time} className="text-muted">
        {formatClock(time)}
      </time>
      {connectionId && (
        <span className="min-w-12 text-muted">
          {jobId && (
            // Thousands of lines must not be thousands of stops for the keyboard. The timeline has each job's link too.
            <Link href={jobPage(connectionId, jobId)} tabIndex={-1} className="hover:underline">
              #{jobId}
            </Link>
          )}
        </span>
      )}
      <span className="min-w-0 flex-1 basis-64 whitespace-pre-wrap">
        <span className="font-semibold">{LEVELS[level].label}</span>
        <Marked text={message} search={search} />
      </span>
    </p>
  );
});

interface LogLinesProps extends Context, PropsWithChildren {
  readonly lines: readonly LogLine[];
  readonly isTall: boolean | undefined;
  readonly isFollowing: boolean;
  readonly onFollow: (isFollowing: boolean) => void;
}

/** It stays at the last line until the reader scrolls up. Its children stand above the first. */
export function LogLines({ lines, isTall, isFollowing, onFollow, children, ...context }: LogLinesProps): ReactNode {
  const box = useRef<HTMLDivElement>(null);
  const drawn = useRef({ firstId: 0, height: 0 });
  useLayoutEffect(() => {
    const element = box.current!;
    const [firstId, height] = [lines[0]?.id ?? 0, element.scrollHeight];
    if (isFollowing) element.scrollTop = height;
    else if (firstId < drawn.current.firstId) element.scrollTop += height - drawn.current.height;
    drawn.current = { firstId, height };
  }, [lines, isFollowing]);
  const days = lines.map(({ time }) => new Date(time).toDateString());
  return (
    <div className="relative">
      <div
        ref={box}
        role="log"
        aria-label="Log lines"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it.
        tabIndex={0}
        className={`overflow-y-auto rounded-b-xl pb-3 font-mono text-xs -outline-offset-2 [overflow-anchor:none] ${isTall ? "max-h-[max(20rem,100dvh-24rem)]" : "max-h-92"}`}
        onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) =>
          onFollow(scrollHeight - scrollTop - clientHeight < 8)
        }
      >
        {children}
        {lines.map((line, index) => (
          <Fragment key={line.id}>
            {days[index] !== days[index - 1] && (
              <p className="px-4 pt-3 pb-1 font-sans font-medium text-muted">{formatDay(line.time)}</p>
            )}
            <Line line={line} {...context} />
          </Fragment>
        ))}
      </div>
      {!isFollowing && (
        <div className="absolute right-5 bottom-3">
          <Button icon={ArrowDown} onClick={() => onFollow(true)}>
            Follow
          </Button>
        </div>
      )}
    </div>
  );
}
