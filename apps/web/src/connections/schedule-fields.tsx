import type { Schedule, SchedulePreview } from "@rowtide/control/api-types";
import { useQuery } from "@tanstack/react-query";
import { Activity, Clock, MousePointerClick } from "lucide-react";
import type { ReactNode } from "react";
import { api } from "../api/client.ts";
import { formatInstant } from "../format.ts";
import { ChoiceCards } from "../ui/choice-cards.tsx";
import { Field, Select, TextField } from "../ui/form.tsx";
import { useAfterTyping } from "../ui/use-after-typing.ts";
import { IntervalField } from "./interval-field.tsx";
import { type Cron, joinCron, PRESETS, splitCron } from "./schedule.ts";

const KINDS = [
  {
    value: "manual",
    title: "Manual",
    description: "Only when you press Sync now or call the API.",
    icon: MousePointerClick,
  },
  { value: "cron", title: "On a schedule", description: "By itself, at the times of a cron expression.", icon: Clock },
  {
    value: "continuous",
    title: "Continuous",
    description: "Always on. Each change arrives as it is committed.",
    icon: Activity,
  },
];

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
      {schedule.scheduleType === "cron" && <CronFields schedule={schedule} onChange={onChange} />}
      {schedule.scheduleType === "continuous" && (
        <div className="grid gap-4 @2xl:grid-cols-2">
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
      )}
    </div>
  );
}

function CronFields({ schedule, onChange }: ScheduleFieldsProps): ReactNode {
  const { fields, timeZone } = splitCron(schedule.fields, schedule.timeZone);
  const cronExpression = useAfterTyping(joinCron(schedule));
  const { data, error } = useQuery({
    queryKey: ["next runs", cronExpression],
    queryFn: () => api<SchedulePreview>("POST", "/schedules/preview", { cronExpression }),
  });
  const zones = new Set(["UTC", ...Intl.supportedValuesOf("timeZone"), timeZone]);
  return (
    <>
      <div className="grid gap-4 @2xl:grid-cols-3">
        <Field label="Preset">
          {(control) => (
            <Select
              {...control}
              value={PRESETS.has(fields) ? fields : ""}
              onChange={(preset) => onChange({ ...schedule, fields: preset, timeZone })}
            >
              <option value="" hidden>
                Custom
              </option>
              {[...PRESETS].map(([preset, label]) => (
                <option key={preset} value={preset}>
                  {label}
                </option>
              ))}
            </Select>
          )}
        </Field>
        <div className="[&_input]:font-mono">
          <TextField
            label="Cron expression"
            path={["schedule"]}
            description="Minute, hour, day, month and weekday. Quartz's form works too."
            error={error?.message}
            value={schedule.fields}
            onChange={(typed) => onChange({ ...schedule, fields: typed })}
          />
        </div>
        <Field label="Time zone">
          {(control) => (
            <Select
              {...control}
              value={timeZone}
              onChange={(zone) => onChange({ ...schedule, fields, timeZone: zone })}
            >
              {[...zones].map((zone) => (
                <option key={zone}>{zone}</option>
              ))}
            </Select>
          )}
        </Field>
      </div>
      {data && (
        <div className="flex flex-wrap items-center gap-2 text-xs">
          <span className="text-muted">Next runs, in {timeZone}</span>
          <ol aria-label="Next runs" className="flex flex-wrap gap-2">
            {data.nextRuns.map((run) => (
              <li key={run} className="rounded-md bg-sunken px-2 py-1 tabular-nums">
                {formatInstant(run, timeZone)}
              </li>
            ))}
          </ol>
        </div>
      )}
    </>
  );
}
