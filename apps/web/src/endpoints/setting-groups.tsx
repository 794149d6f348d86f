import { Plus, X } from "lucide-react";
import type { ReactNode } from "react";
import { Button } from "../ui/button.tsx";
import { Field, Select } from "../ui/form.tsx";
import { Prose } from "../ui/notice.tsx";
import type { Schema } from "./schema.ts";
import { SettingField } from "./setting-field.tsx";
import {
  type Configuration,
  isShown,
  itemsOf,
  MASK,
  type Path,
  type Setting,
  valueAt,
  withAlternative,
  withoutItem,
} from "./settings.ts";

const FIELD_GRID = "grid gap-4 @md:grid-cols-2 *:has-[textarea]:col-span-full *:only:col-span-full";

interface Values {
  readonly draft: Configuration;
  readonly stored: Configuration | undefined;
  readonly onChange: (path: Path, value: unknown) => void;
}

type SettingsProps = Values & { readonly settings: readonly Setting[] };
type GroupProps = Values & { readonly group: Setting };

const keyOf = ({ path }: Setting): string => JSON.stringify(path);
const isTucked = ({ advanced, parts, isRequired }: Setting): boolean => Boolean(advanced) && !parts && !isRequired;

function Fields({ settings, draft, stored, onChange }: SettingsProps): ReactNode {
  return (
    <div className={FIELD_GRID}>
      {settings.map((setting) => (
        <SettingField
          key={keyOf(setting)}
          setting={setting}
          value={valueAt(draft, setting.path)}
          hasStoredSecret={Boolean(setting.secret) && valueAt(stored, setting.path) === MASK}
          onChange={(value) => onChange(setting.path, value)}
        />
      ))}
    </div>
  );
}

/** Each group, and each run of fields between groups. */
function Runs({ settings, isNested, ...values }: SettingsProps & { readonly isNested?: boolean }): ReactNode {
  const runs: Setting[][] = [];
  for (const setting of settings) {
    const last = runs.at(-1);
    if (last && !last[0]!.parts && !setting.parts) last.push(setting);
    else runs.push([setting]);
  }
  return runs.map((run) => (
    <div key={keyOf(run[0]!)} className={isNested ? (run[0]!.parts ? "rounded-lg border p-3" : "") : "p-4"}>
      {run[0]!.parts ? <Group group={run[0]!} {...values} /> : <Fields settings={run} {...values} />}
    </div>
  ));
}

function labelOf({ title, properties = {} }: Schema, index: number): string {
  const constant = Object.values(properties).find((field) => field.const !== undefined);
  return title ?? String(constant?.const ?? `Option ${index + 1}`);
}

function Alternatives({ group, draft, onChange, isOptional }: GroupProps & { isOptional: boolean }): ReactNode {
  const { oneOf = [], chosen = -1, path, title } = group;
  const about = [group.description, oneOf[chosen]?.description].filter(Boolean).join("\n");
  const choose = (index: string): void =>
    onChange(path, withAlternative(group, valueAt(draft, path) as Configuration, Number(index)));
  return (
    <Field label={title} description={about && <Prose text={about} />} optional={isOptional}>
      {(control) => (
        <Select {...control} value={chosen} onChange={choose}>
          {isOptional && <option value={-1}>Not set</option>}
          {oneOf.map((alternative, index) => (
            <option key={index} value={index}>
              {labelOf(alternative, index)}
            </option>
          ))}
        </Select>
      )}
    </Field>
  );
}

function Items({ group, ...values }: GroupProps): ReactNode {
  const { path, title, parts = [] } = group;
  const items = itemsOf(group, valueAt(values.draft, path));
  return (
    <>
      {parts.map((item, index) => (
        <div key={keyOf(item)} className="relative rounded-lg border p-3">
          <Group group={item} {...values} />
          <div className="absolute top-0.5 right-0.5">
            <Button
              variant="quiet"
              icon={X}
              aria-label={`Remove ${item.title}`}
              onClick={() => values.onChange(path, withoutItem(items, index))}
            />
          </div>
        </div>
      ))}
      <Button icon={Plus} onClick={() => values.onChange(path, [...items, {}])}>
        Add to {title}
      </Button>
    </>
  );
}

function Parts({ settings, ...values }: SettingsProps): ReactNode {
  const tucked = settings.filter(isTucked);
  const hasStoredText = tucked.some(({ multiline, path }) => multiline && valueAt(values.stored, path));
  return (
    <>
      <Runs settings={settings.filter((setting) => !isTucked(setting))} isNested {...values} />
      {tucked.length > 0 && (
        <details open={hasStoredText}>
          <summary className="rounded text-muted hover:text-ink">
            {tucked.map((setting) => setting.title).join(" · ")}
          </summary>
          <div className="pt-3">
            <Fields settings={tucked} {...values} />
          </div>
        </details>
      )}
    </>
  );
}

function Group({ group, ...values }: GroupProps): ReactNode {
  const { title, description, oneOf, items, parts = [] } = group;
  return (
    // A group of alternatives is named by the field that chooses among them.
    <fieldset aria-label={oneOf ? undefined : title} className="min-w-0 space-y-3">
      {oneOf ? (
        <Alternatives group={group} isOptional={!group.isRequired && group.default === undefined} {...values} />
      ) : (
        <div>
          <h2 className="text-xs font-medium tracking-wide text-muted uppercase">
            {title}
            {group.isUnused && <span className="float-right font-normal tracking-normal normal-case"> Optional</span>}
          </h2>
          <p className="text-xs whitespace-pre-line text-muted">{description && <Prose text={description} />}</p>
        </div>
      )}
      {items ? <Items group={group} {...values} /> : <Parts settings={parts.filter(isShown)} {...values} />}
    </fieldset>
  );
}

/** A connector's fields and groups in their order, then its advanced fields. */
export function SettingGroups({ settings, ...values }: SettingsProps): ReactNode {
  const shown = settings.filter(isShown);
  const tucked = shown.filter(isTucked);
  return (
    <>
      <Runs settings={shown.filter((setting) => !isTucked(setting))} {...values} />
      {tucked.length > 0 && (
        <details>
          <summary className="rounded-xl px-4 py-3 font-medium">Advanced</summary>
          <div className="p-4 pt-1">
            <Fields settings={tucked} {...values} />
          </div>
        </details>
      )}
    </>
  );
}
