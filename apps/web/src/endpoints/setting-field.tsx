import { Plus, X } from "lucide-react";
import type { ReactNode } from "react";
import { Button } from "../ui/button.tsx";
import { Checks } from "../ui/checks.tsx";
import { FileButton } from "../ui/file-button.tsx";
import { type ControlProps, Field, Input, Select } from "../ui/form.tsx";
import { Prose } from "../ui/notice.tsx";
import { errorPath, isNumeric, MASK, type Setting } from "./settings.ts";

interface SettingFieldProps {
  readonly setting: Setting;
  readonly value: unknown;
  readonly hasStoredSecret: boolean;
  readonly onChange: (value: unknown) => void;
}

type ControlledProps = SettingFieldProps & { readonly control: ControlProps };

function asText(value: unknown): string {
  return typeof value === "object" && value ? JSON.stringify(value, null, 2) : String(value ?? "");
}

function TextControl({ setting, value, hasStoredSecret, onChange, control }: ControlledProps): ReactNode {
  const isKept = hasStoredSecret && value === MASK;
  const example = asText(setting.examples?.[0] ?? setting.default);
  const isLong = setting.multiline || setting.type === "json";
  const kept = control["aria-invalid"] ? "" : "Stored, unchanged";
  const shared = {
    ...control,
    required: setting.isRequired,
    value: isKept ? "" : asText(value),
    placeholder: hasStoredSecret ? (isKept ? kept : "Will be removed") : example,
  };
  // Erasing a replacement goes back to the stored secret. Only the button removes it.
  const type = (text: string): void => onChange(hasStoredSecret && text === "" ? MASK : text);
  return (
    <div className={`flex gap-2 ${isLong ? "flex-wrap" : ""}`}>
      {isLong ? (
        <textarea
          {...shared}
          rows={3}
          spellCheck={false}
          className="control font-mono text-xs"
          onChange={(event) => type(event.target.value)}
        />
      ) : (
        <Input
          {...shared}
          {...(setting.secret && { type: "password", autoComplete: "new-password" })}
          inputMode={isNumeric(setting) ? "numeric" : undefined}
          onChange={type}
        />
      )}
      {setting.multiline && <FileButton subject={setting.title} onRead={type} />}
      {hasStoredSecret && !setting.isRequired && (
        <Button onClick={() => onChange(isKept ? "" : MASK)}>{isKept ? "Remove" : "Keep"}</Button>
      )}
    </div>
  );
}

function ListControl({ setting, value, onChange, control }: ControlledProps): ReactNode {
  const given = [value ?? setting.default ?? []].flat();
  if (setting.items?.enum) {
    return (
      <fieldset {...control} aria-label={setting.title} className="min-w-0">
        <Checks options={setting.items.enum} chosen={given} onChange={onChange} />
      </fieldset>
    );
  }
  const items = given.length > 0 ? given : [""];
  // The server fills a mask by its place in the list, so a secret that moves must be given again.
  const without = (index: number): unknown[] => [
    ...items.slice(0, index),
    ...items.slice(index + 1).map((item) => (item === MASK ? "" : item)),
  ];
  return items.map((item, index) => (
    <div key={index} className="flex gap-2">
      <Input
        {...(index === 0 ? control : { "aria-label": `${setting.title}, item ${index + 1}` })}
        {...(setting.items?.secret && { type: "password", autoComplete: "new-password" })}
        value={asText(item)}
        onChange={(text) => onChange(items.with(index, text))}
      />
      {index === 0 ? (
        <Button icon={Plus} aria-label={`Add to ${setting.title}`} onClick={() => onChange([...items, ""])} />
      ) : (
        <Button icon={X} aria-label={`Remove item ${index + 1}`} onClick={() => onChange(without(index))} />
      )}
    </div>
  ));
}

const spelling = (choice: string): string => choice.toLowerCase().replaceAll("-", "_");

function Control(props: ControlledProps): ReactNode {
  const { setting, onChange, control } = props;
  const value = props.value ?? setting.default;
  if (setting.type === "array") return <ListControl {...props} />;
  if (setting.type === "boolean") {
    return (
      <input
        {...control}
        type="checkbox"
        checked={value === true}
        onChange={(event) => onChange(event.target.checked)}
      />
    );
  }
  if (!setting.enum) return <TextControl {...props} />;
  const choose = (text: string): void => onChange(setting.enum!.find((choice) => asText(choice) === text) ?? "");
  // A URL may spell a choice otherwise, or name one that there is not, which the API then refuses here.
  const offered = setting.enum.map(asText);
  const shown =
    offered.find((choice) => choice === asText(value)) ??
    offered.find((choice) => spelling(choice) === spelling(asText(value))) ??
    asText(value);
  return (
    <Select {...control} value={shown} onChange={choose}>
      {setting.default === undefined && <option value="">Not set</option>}
      {[...new Set(shown ? [...offered, shown] : offered)].map((choice) => (
        <option key={choice} value={choice}>
          {setting.labels?.[choice] ?? choice}
        </option>
      ))}
    </Select>
  );
}

export function SettingField(props: SettingFieldProps): ReactNode {
  const { title, description, isRequired, default: fallback } = props.setting;
  return (
    <Field
      label={title}
      path={errorPath(props.setting)}
      description={description && <Prose text={description} />}
      optional={!isRequired && fallback === undefined}
    >
      {(control) => <Control {...props} control={control} />}
    </Field>
  );
}
