import { X } from "lucide-react";
import { type ReactNode, useRef } from "react";
import { Button } from "../ui/button.tsx";
import { Select } from "../ui/form.tsx";
import { ColumnSettings } from "./column-fields.tsx";
import type { ChoiceProps } from "./selection.ts";
import { fieldsOf, fixedFilterOf, TRANSFORMS, type Transform } from "./transforms.ts";

export function TransformList({ table, choice, onChange }: ChoiceProps): ReactNode {
  const { mappers = [], keyedColumns } = choice;
  const adder = useRef<HTMLSelectElement>(null);
  const change = (changed: readonly Transform[]): void => onChange({ ...choice, mappers: changed });
  return (
    <div className="space-y-3">
      <div>
        <p className="font-medium">Transforms</p>
        <p className="text-xs text-muted">
          They apply in this order, to copied rows and to changes, before anything is stored.
        </p>
      </div>
      {mappers.map((transform, index) => {
        const { title, description } = TRANSFORMS[transform.type];
        const values = transform.mapperConfiguration;
        const fixed = fixedFilterOf(transform);
        return (
          <fieldset key={index} aria-label={`Transform ${index + 1}: ${title}`} className="panel min-w-0 space-y-2 p-3">
            <div className="flex items-start gap-2">
              <p className="min-w-0 flex-1">
                <span className="font-medium">{title}</span>{" "}
                <span className="block text-xs text-muted">{description}</span>
              </p>
              <Button
                variant="quiet"
                icon={X}
                aria-label={`Remove transform ${index + 1}`}
                onClick={() => {
                  change(mappers.toSpliced(index, 1));
                  adder.current?.focus();
                }}
              />
            </div>
            {fixed && <p className="font-mono text-xs wrap-anywhere">{fixed}</p>}
            <div className="grid gap-3 empty:hidden *:only:has-[input]:col-span-full @xl:grid-cols-2 @4xl:grid-cols-3">
              <ColumnSettings
                table={table}
                settings={fieldsOf(transform)}
                values={values}
                hasStoredSecret={keyedColumns?.includes(values.targetField)}
                onChange={(mapperConfiguration) => change(mappers.with(index, { ...transform, mapperConfiguration }))}
              />
            </div>
          </fieldset>
        );
      })}
      <div className="max-w-54">
        <Select
          ref={adder}
          aria-label="Add a transform"
          value=""
          onChange={(type) => change([...mappers, { type: type as Transform["type"], mapperConfiguration: {} }])}
        >
          <option value="" hidden>
            Add a transform…
          </option>
          {Object.entries(TRANSFORMS).map(([type, { title }]) => (
            <option key={type} value={type}>
              {title}
            </option>
          ))}
        </Select>
      </div>
    </div>
  );
}
