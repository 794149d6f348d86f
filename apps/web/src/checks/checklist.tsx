import type { CheckResult, Finding } from "@rowtide/control/api-types";
import { RefreshCw } from "lucide-react";
import { type PropsWithChildren, type ReactNode, type RefObject, useEffect, useRef } from "react";
import { formatCount, formatNumber } from "../format.ts";
import { Button } from "../ui/button.tsx";
import { Copyable } from "../ui/copyable.tsx";
import { Card } from "../ui/layout.tsx";
import { Loading } from "../ui/loaded.tsx";
import { Prose } from "../ui/notice.tsx";
import { Badge, TONES, type Tone } from "../ui/tone.tsx";
import { type Line, linesOf } from "./lines.ts";

const TONE_OF: Readonly<Record<Finding["status"], Tone>> = { failed: "bad", warning: "warn", passed: "good" };

function Verdict({ findings }: CheckResult): ReactNode {
  const count = (status: Finding["status"]): number => findings.filter((found) => found.status === status).length;
  if (count("failed") > 0) return <Badge tone="bad">{formatCount(count("failed"), "problem")}</Badge>;
  if (count("warning") > 0) return <Badge tone="warn">{formatCount(count("warning"), "warning")}</Badge>;
  return <Badge tone="good">All passed</Badge>;
}

function FindingLine({ line, children }: PropsWithChildren<{ readonly line: Line }>): ReactNode {
  const { status, message, hint, sql, setting, alike, isNewlyMet } = line;
  const { icon: Icon, text } = TONES[TONE_OF[status]];
  return (
    <li
      className={`flex gap-3 px-4 last:rounded-b-xl ${status === "passed" ? "py-2" : "py-3"} ${isNewlyMet ? "bg-good-wash" : ""}`}
    >
      <Icon role="img" aria-label={status} className={`mt-0.5 ${text}`} />
      <div className="flex min-w-0 flex-1 flex-col gap-1.5 *:[button]:self-start">
        <p className={status === "passed" ? "" : "font-medium"}>{message}</p>
        {alike.length > 0 && (
          <details className="text-muted">
            <summary className="w-fit rounded">And {formatNumber(alike.length)} more like it</summary>
            <p className="text-xs whitespace-pre-line">{alike.join("\n")}</p>
          </details>
        )}
        {hint && (
          <p className="text-muted">
            <Prose text={hint} />
          </p>
        )}
        <div className="max-h-44 overflow-y-auto rounded-lg empty:hidden">
          {sql && <Copyable label="SQL" text={sql} />}
          {setting && <Copyable label="setting" text={setting} />}
        </div>
        {children}
      </div>
      {isNewlyMet && <span className="text-xs/5 font-medium text-good">Now met</span>}
    </li>
  );
}

/** R checks again from where a check leaves the focus: on the form's button, or on some SQL that was copied. */
function useCheckKey(onCheck: () => void): RefObject<HTMLDivElement | null> {
  const frame = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const onKeyDown = ({ key, metaKey, ctrlKey, altKey, target }: KeyboardEvent): void => {
      if (!/^r$/i.test(key) || metaKey || ctrlKey || altKey || !frame.current?.offsetParent) return;
      // The line that has the focus may be about to go.
      if (frame.current.contains(target as Element)) frame.current.focus({ preventScroll: true });
      else if (!(target as Element).matches("[type=submit]")) return;
      onCheck();
    };
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, [onCheck]);
  return frame;
}

export interface ChecklistProps {
  readonly result: CheckResult | undefined;
  readonly previous: CheckResult | undefined;
  readonly isChecking: boolean;
  /** The settings were edited after the check. */
  readonly isOutdated?: boolean;
  /** Leaves out what has passed all along, and is not there if that is everything. */
  readonly isBrief?: boolean;
  readonly onCheck: () => void;
  /** What the form can do about a finding. */
  readonly remedyFor?: (finding: Finding) => ReactNode;
}

export function Checklist(props: ChecklistProps): ReactNode {
  const { result, previous, isChecking, isOutdated, isBrief, onCheck, remedyFor } = props;
  const all = result ? linesOf(result, previous) : [];
  const lines = isBrief ? all.filter(({ status, isNewlyMet }) => status !== "passed" || isNewlyMet) : all;
  const frame = useCheckKey(onCheck);
  if (isBrief && lines.length === 0) return null;
  const action = result && (
    <div className="-my-1.5 -mr-2 flex items-center gap-1">
      <div role="status">
        {!isChecking && (isOutdated ? <Badge tone="neutral">Edited since</Badge> : <Verdict {...result} />)}
      </div>
      <Button variant="quiet" icon={RefreshCw} busy={isChecking} aria-keyshortcuts="R" onClick={onCheck}>
        Check again
        <kbd aria-hidden className="rounded border px-1 font-sans text-xs pointer-coarse:hidden">
          R
        </kbd>
      </Button>
    </div>
  );
  return (
    <div ref={frame} tabIndex={-1} className="outline-none">
      <Card title="Checklist" action={action}>
        {result ? (
          <ul aria-busy={isChecking} className="divide-y">
            {lines.map((line) => (
              <FindingLine key={line.code + line.message} line={line}>
                {!isOutdated && remedyFor?.(line)}
              </FindingLine>
            ))}
          </ul>
        ) : isChecking ? (
          <Loading label="Checking" />
        ) : (
          <p className="p-4 text-muted">A test lists each requirement here, with the remedy for any that is not met.</p>
        )}
      </Card>
    </div>
  );
}
