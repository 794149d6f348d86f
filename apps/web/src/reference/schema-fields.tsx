import { type ReactNode, useState } from "react";
import { Expander } from "../ui/disclosure.tsx";
import { Prose } from "../ui/notice.tsx";
import { Segmented } from "../ui/segmented.tsx";
import { type Schema, shapesOf, typeOf } from "./openapi.ts";

interface SchemaProps {
  readonly schema: Schema;
  /** Only a request requires anything of the reader. */
  readonly isAnswer?: boolean;
}

function Property({
  name,
  schema,
  isAnswer,
  isRequired,
}: SchemaProps & { name: string; isRequired: boolean }): ReactNode {
  const [isOpen, setIsOpen] = useState(false);
  return (
    <li className="px-3 py-2 text-xs">
      <div className="flex items-start justify-between gap-3">
        <div className="min-w-0 space-y-0.5">
          <p className="flex flex-wrap gap-x-2 wrap-anywhere">
            <code className="font-semibold">{name}</code> <code className="text-muted">{typeOf(schema)}</code>{" "}
            {isRequired && !isAnswer && <span className="text-warn">required</span>}
            {!isRequired && isAnswer && <span className="text-muted">optional</span>}
            {schema.default !== undefined && <code className="text-muted">= {JSON.stringify(schema.default)}</code>}
          </p>
          {schema.description && (
            <p className="text-muted">
              <Prose text={schema.description} />
            </p>
          )}
        </div>
        {shapesOf(schema).length > 0 && (
          <div className="-my-2">
            <Expander aria-label={`Fields of ${name}`} aria-expanded={isOpen} onClick={() => setIsOpen(!isOpen)}>
              Fields
            </Expander>
          </div>
        )}
      </div>
      {isOpen && (
        <div className="mt-2 mb-1">
          <SchemaFields schema={schema} isAnswer={isAnswer} />
        </div>
      )}
    </li>
  );
}

/** A shape without a title goes by the constant that tells it from the others. */
function nameOf({ title, properties = {} }: Schema, index: number): string {
  return (
    title ?? String(Object.values(properties).find((property) => "const" in property)?.const ?? `Form ${index + 1}`)
  );
}

export function SchemaFields({ schema, isAnswer }: SchemaProps): ReactNode {
  const [chosen, setChosen] = useState(0);
  const shapes = shapesOf(schema);
  const shape = shapes[chosen];
  if (!shape) return <code className="text-xs text-muted">{typeOf(schema)}</code>;
  const options = shapes.map((each, index) => ({ value: index, label: nameOf(each, index) }));
  return (
    <div className="space-y-2">
      {shapes.length > 1 && <Segmented label="One of" options={options} value={chosen} onChange={setChosen} />}
      {shape !== schema && shape.description && <p className="text-xs text-muted">{shape.description}</p>}
      <ul key={chosen} className="divide-y rounded-lg border bg-surface">
        {Object.entries(shape.properties!)
          .filter(([, { readOnly }]) => isAnswer || !readOnly)
          .map(([name, property]) => (
            <Property
              key={name}
              name={name}
              schema={property}
              isAnswer={isAnswer}
              isRequired={Boolean(shape.required?.includes(name))}
            />
          ))}
      </ul>
    </div>
  );
}
