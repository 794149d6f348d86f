import type { CheckResult, Finding } from "@rowtide/control/api-types";
import { useMutation } from "@tanstack/react-query";
import { Check } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useChange } from "../api/queries.ts";
import { Button } from "../ui/button.tsx";
import type { ChecklistProps } from "./checklist.tsx";

/** `retest` follows a save that was stopped, and leaves it so if the cause is still there. */
type Intent = "test" | "retest" | "save" | "save anyway";

interface Steps<Saved> {
  /** What the form holds. A check or a save counts only while this stays the same. */
  readonly draft: unknown;
  readonly validate?: () => void;
  /** Left out where the edit cannot change the outcome. */
  readonly check?: () => Promise<CheckResult>;
  readonly stopsAt: readonly Finding["status"][];
  readonly save: () => Promise<Saved>;
  readonly onSaved?: (saved: Saved, result: CheckResult | undefined) => void;
  readonly earlierResult?: CheckResult;
}

interface Checked {
  readonly draft: string;
  readonly result?: CheckResult;
  readonly previous?: CheckResult;
}

export interface CheckedSave {
  readonly run: (intent: Intent) => void;
  readonly running: Intent | undefined;
  readonly error: Error | null;
  readonly checklist: ChecklistProps;
  readonly wasStopped: boolean;
  readonly isSaved: boolean;
}

/** Checks before saving. If the check finds something, the user sees it first and may still save. */
export function useCheckedSave<Saved>(steps: Steps<Saved>): CheckedSave {
  const draft = JSON.stringify(steps.draft);
  const [checked, setChecked] = useState<Checked>({ draft, result: steps.earlierResult });
  const [isChecking, setIsChecking] = useState(false);
  const save = useChange(steps.save);
  const attempt = useMutation({
    mutationFn: async (intent: Intent) => {
      steps.validate?.();
      let { result } = checked;
      if (steps.check && intent !== "save anyway") {
        setIsChecking(true);
        result = await steps.check().finally(() => setIsChecking(false));
        setChecked({ draft, result, previous: checked.result });
        const stops = result.findings.some(({ status }) => steps.stopsAt.includes(status));
        if (stops && intent !== "test") return { draft, outcome: "stopped" };
        if (intent !== "save") return { draft, outcome: "tested" };
      }
      const saved = await save.mutateAsync();
      steps.onSaved?.(saved, result);
      return { draft, outcome: "saved" };
    },
  });
  const outcome = attempt.data?.draft === draft ? attempt.data.outcome : undefined;
  const run = (intent: Intent): void => void (attempt.isPending || attempt.mutate(intent));
  return {
    run,
    running: attempt.isPending ? attempt.variables : undefined,
    error: attempt.error,
    checklist: {
      result: checked.result,
      previous: checked.previous,
      isChecking,
      isOutdated: checked.result && checked.draft !== draft,
      onCheck: () => run(outcome === "stopped" ? "retest" : "test"),
    },
    wasStopped: outcome === "stopped" || (attempt.isPending && attempt.variables === "save anyway"),
    isSaved: outcome === "saved",
  };
}

export function SaveButtons({ saving, label }: { readonly saving: CheckedSave; readonly label: string }): ReactNode {
  // Warnings are common at a server's stock settings, so past them the main way is onward.
  const onlyWarns = saving.wasStopped && saving.checklist.result?.status === "succeeded";
  return (
    <>
      <Button type="submit" variant={onlyWarns ? "secondary" : "primary"} busy={saving.running === "save"}>
        {label}
      </Button>
      {saving.wasStopped && (
        <Button
          variant={onlyWarns ? "primary" : "secondary"}
          busy={saving.running === "save anyway"}
          onClick={() => saving.run("save anyway")}
        >
          Save anyway
        </Button>
      )}
      <span role="status" className="order-1 ml-1 flex items-center gap-1.5 text-muted">
        {saving.wasStopped &&
          `Not saved yet: ${onlyWarns ? "these are only warnings, so you can go on" : "see the checklist"}.`}
        {saving.isSaved && (
          <>
            <Check className="text-good" />
            Saved
          </>
        )}
      </span>
    </>
  );
}
