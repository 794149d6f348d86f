import type { StreamProperties } from "@rowtide/control/api-types";
import type { ReactNode } from "react";
import { SettingField } from "../endpoints/setting-field.tsx";
import { type Configuration, parseSetting, type Setting, valueAt, withValue } from "../endpoints/settings.ts";
import { columnsOffered } from "./transforms.ts";

interface ColumnChecksProps {
  readonly table: StreamProperties;
  readonly chosen: readonly string[];
  readonly onChange: (chosen: string[]) => void;
}

export function ColumnChecks({ table, chosen, onChange }: ColumnChecksProps): ReactNode {
  return (
    <div className="flex max-h-32 flex-wrap gap-x-5 gap-y-1.5 overflow-y-auto">
      {table.columns.map(({ name }) => (
        <label key={name} className="flex min-w-0 items-center gap-2 wrap-anywhere">
          <input
            type="checkbox"
            checked={chosen.includes(name)}
            onChange={({ target }) =>
              onChange(target.checked ? [...chosen, name] : chosen.filter((other) => other !== name))
            }
          />
          {name}
        </label>
      ))}
    </div>
  );
}

interface ColumnSettingsProps {
  readonly table: StreamProperties;
  readonly settings: readonly Setting[];
  readonly values: Configuration;
  readonly hasStoredSecret?: boolean;
  readonly onChange: (values: Configuration) => void;
}

/** Settings of which some name a column of the table. Those that are not edited pass through as they are. */
export function ColumnSettings({ table, settings, values, hasStoredSecret, onChange }: ColumnSettingsProps): ReactNode {
  const columns = table.columns.map(({ name }) => name);
  return settings.map((setting) => {
    const value = valueAt(values, setting.path);
    return (
      <SettingField
        key={setting.title}
        setting={columnsOffered(setting, columns, value)}
        value={value}
        hasStoredSecret={Boolean(setting.secret && hasStoredSecret)}
        onChange={(typed) => onChange(withValue(values, setting.path, parseSetting(setting, typed)))}
      />
    );
  });
}
