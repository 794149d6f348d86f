import type { StreamProperties } from "@rowtide/control/api-types";
import type { ReactNode } from "react";
import { SettingField } from "../endpoints/setting-field.tsx";
import { type Configuration, parseSetting, type Setting, valueAt, withValue } from "../endpoints/settings.ts";
import { Checks } from "../ui/checks.tsx";
import { columnsOffered } from "./transforms.ts";

interface ColumnChecksProps {
  readonly table: StreamProperties;
  readonly chosen: readonly string[];
  readonly onChange: (chosen: string[]) => void;
}

export function ColumnChecks({ table, ...props }: ColumnChecksProps): ReactNode {
  return <Checks options={table.columns.map(({ name }) => name)} {...props} />;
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
