import { ChevronDown } from "lucide-react";
import { Fragment, type PropsWithChildren, type ReactNode, useEffect, useRef, useState } from "react";
import { API_ROOT } from "../api/client.ts";
import { Copyable } from "../ui/copyable.tsx";
import { curlOf } from "./curl.ts";
import { bodyOf, type Operation, type Schema } from "./openapi.ts";
import { SchemaFields } from "./schema-fields.tsx";

interface OperationProps {
  readonly operation: Operation;
}

const METHOD_COLOURS: Readonly<Record<string, string>> = { GET: "text-blue", POST: "text-good", DELETE: "text-bad" };

function Part({ title, children }: PropsWithChildren<{ readonly title: string }>): ReactNode {
  return (
    <div className="min-w-0 space-y-2">
      <h3 className="text-xs font-semibold">{title}</h3>
      {children}
    </div>
  );
}

function parametersOf({ parameters }: Operation): Schema {
  return {
    properties: Object.fromEntries(parameters.map(({ name, schema }) => [name, schema])),
    required: parameters.filter(({ required }) => required).map(({ name }) => name),
  };
}

function Details({ operation }: OperationProps): ReactNode {
  const body = bodyOf(operation);
  const answers = Object.entries(operation.responses).map(([status, { content = {} }]) => {
    const [mediaType, answer] = Object.entries(content)[0] ?? ["no content"];
    return (
      <Part key={status} title={`${status === "default" ? "Any error" : `Answer ${status}`}: ${mediaType}`}>
        {answer && <SchemaFields schema={answer.schema} isAnswer />}
      </Part>
    );
  });
  return (
    <div className="grid items-start gap-5 border-t bg-canvas p-4 @3xl:grid-cols-2">
      <div className="min-w-0 space-y-5">
        <Part title={operation.security?.length === 0 ? "Example, which needs no token" : "Example"}>
          <Copyable label="example" text={curlOf(operation, location.origin + API_ROOT)} />
        </Part>
        {operation.parameters.length > 0 && (
          <Part title="Parameters">
            <SchemaFields schema={parametersOf(operation)} />
          </Part>
        )}
        {body && (
          <Part title="Body">
            <SchemaFields schema={body} />
          </Part>
        )}
      </div>
      <div className="min-w-0 space-y-5">{answers}</div>
    </div>
  );
}

/** The address names the operation that was opened last, so that it can be passed on. */
export function OperationRow({ operation }: OperationProps): ReactNode {
  const { operationId, method, path, summary } = operation;
  const row = useRef<HTMLLIElement>(null);
  const [isOpen, setIsOpen] = useState(false);
  useEffect(() => {
    if (location.hash !== `#${operationId}`) return;
    setIsOpen(true);
    if (document.activeElement?.tagName !== "INPUT") row.current!.scrollIntoView();
  }, [operationId]);
  const toggle = (): void => {
    history.replaceState(null, "", isOpen ? location.pathname : `#${operationId}`);
    setIsOpen(!isOpen);
  };
  return (
    <li ref={row} className="overflow-hidden last:rounded-b-xl">
      <button
        type="button"
        aria-expanded={isOpen}
        className="row-link group grid w-full grid-cols-[3.25rem_minmax(0,1fr)_auto] items-baseline gap-x-3 py-2.5 text-left"
        onClick={toggle}
      >
        <code className={`text-xs font-semibold ${METHOD_COLOURS[method] ?? "text-warn"}`}>{method}</code>{" "}
        <span className="grid items-baseline gap-x-4 @3xl:grid-cols-[22rem_minmax(0,1fr)]">
          <code className="text-xs wrap-anywhere">
            {path.split(/(?=\/)/).map((part, index) => (
              <Fragment key={index}>
                {index > 0 && <wbr />}
                {part}
              </Fragment>
            ))}
          </code>{" "}
          <span className="text-muted">{summary}</span>
        </span>
        <ChevronDown className="self-center text-muted group-aria-expanded:rotate-180" />
      </button>
      {isOpen && <Details operation={operation} />}
    </li>
  );
}
