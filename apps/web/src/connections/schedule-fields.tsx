import type { SchedulePreview } from "@rowtide/control/api-types";
import { useQuery } from "@tanstack/react-query";
import { Clock, MousePointerClick } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { api } from "../api/client.ts";
import { formatInstant } from "../format.ts";
import { ChoiceCards } from "../ui/choice-cards.tsx";
import { Field, Select, TextField } from "../ui/form.tsx";
import { type Cron, joinCron, PRESETS, splitCron } from "./schedule.ts";

const TYPING_PAUSE_MS = 300;

const KINDS = [
  {
    value: "manual",
    title: "Manual",
    description: "Only when you press Sync now or call the API.",
    icon: MousePointerClick,
  },
  { value: "cron", title: "On a schedule", description: "By itself, at the times of a cron expression.", icon: Clock },
];

export interface ScheduleDraft extends Cron {
  readonly scheduleType: "manual" | "cron";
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
    </div>
  );
}

function useAfterTyping(text: string): string {
  const [settled, setSettled] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(text), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [text]);
  return settled;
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
