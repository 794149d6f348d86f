import type { ReactNode } from "react";
import { formatPeriod } from "../format.ts";
import { TextField } from "../ui/form.tsx";

interface IntervalFieldProps {
  readonly label: string;
  readonly setting: "refreshSeconds" | "pollSeconds";
  readonly about: string;
  readonly value: string;
  readonly onChange: (value: string) => void;
}

export function IntervalField({ label, setting, about, value, onChange }: IntervalFieldProps): ReactNode {
  const seconds = Number(value);
  return (
    <TextField
      label={label}
      path={["schedule", setting]}
      inputMode="numeric"
      description={`${about} ${seconds >= 1 ? `every ${formatPeriod(seconds)}` : "this often"}.`}
      value={value}
      onChange={onChange}
    />
  );
}
