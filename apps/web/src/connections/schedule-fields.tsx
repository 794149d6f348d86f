import type { Schedule } from "@rowtide/control/api-types";
import { Activity, Clock, MousePointerClick } from "lucide-react";
import type { ReactNode } from "react";
import { ChoiceCards } from "../ui/choice-cards.tsx";
import { CronFields } from "./cron-fields.tsx";
import { IntervalField } from "./interval-field.tsx";
import type { Cron } from "./schedule.ts";

const KINDS = [
  {
    value: "manual",
    title: "Manual",
    description: "Only when you press Sync now or call the API.",
    icon: MousePointerClick,
  },
  { value: "cron", title: "On a schedule", description: "Every few minutes, hourly, daily or by cron.", icon: Clock },
  {
    value: "continuous",
    title: "Continuous",
    description: "Always on. Each change arrives as it is committed.",
    icon: Activity,
  },
];

const CRON_LABELS = { preset: "Preset", fields: "Cron expression", timeZone: "Time zone", next: "Next runs" };

export interface ScheduleDraft extends Cron {
  readonly scheduleType: Schedule["scheduleType"];
  /** As they were typed. */
  readonly refreshSeconds: string;
  readonly pollSeconds: string;
}

interface ScheduleFieldsProps {
  readonly schedule: ScheduleDraft;
  readonly onChange: (schedule: ScheduleDraft) => void;
}

export function ScheduleFields({ schedule, onChange }: ScheduleFieldsProps): ReactNode {
  return (
    <div className="space-y-4 p-4">
      <ChoiceCards
        legend="When to sync"
        choices={KINDS}
        value={schedule.scheduleType}
        onChange={(kind) => onChange({ ...schedule, scheduleType: kind as ScheduleDraft["scheduleType"] })}
      />
      {schedule.scheduleType === "cron" && (
        <CronFields
          labels={CRON_LABELS}
          path={["schedule"]}
          cron={schedule}
          onChange={(cron) => onChange({ ...schedule, ...cron })}
        />
      )}
      {schedule.scheduleType === "continuous" && (
        <details>
          <summary className="w-fit rounded text-muted hover:text-ink">Intervals for streams that read no log</summary>
          <div className="grid gap-4 pt-3 @2xl:grid-cols-2">
            <IntervalField
              label="Seconds between full refreshes"
              setting="refreshSeconds"
              about="Streams in a full refresh mode are copied"
              value={schedule.refreshSeconds}
              onChange={(refreshSeconds) => onChange({ ...schedule, refreshSeconds })}
            />
            <IntervalField
              label="Seconds between cursor reads"
              setting="pollSeconds"
              about="Streams with a cursor are read, and new tables are looked for,"
              value={schedule.pollSeconds}
              onChange={(pollSeconds) => onChange({ ...schedule, pollSeconds })}
            />
          </div>
        </details>
      )}
    </div>
  );
}
