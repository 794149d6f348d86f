import type { ShownValue, TailedChange } from "@rowtide/control/api-types";
import { ChevronRight } from "lucide-react";
import { Fragment, memo, type ReactNode, useState } from "react";
import { formatClock } from "../format.ts";
import { StreamName } from "../streams/stream-name.tsx";
import { DataTable } from "../ui/data-table.tsx";
import { Aside, KeyMark, Value } from "../ui/row-table.tsx";
import { TONES, type Tone } from "../ui/tone.tsx";

type Row = TailedChange["before"];

const OPERATIONS: Readonly<Record<TailedChange["operation"], { label: string; tone: Tone }>> = {
  insert: { label: "Insert", tone: "good" },
  update: { label: "Update", tone: "active" },
  delete: { label: "Delete", tone: "bad" },
  truncate: { label: "Truncate", tone: "warn" },
  read: { label: "Read", tone: "neutral" },
};
const GIST_COLUMNS = 8;

function Cell({ row, column }: { readonly row: Row; readonly column: string }): ReactNode {
  return row && Object.hasOwn(row, column) ? <Value value={row[column] as ShownValue} /> : <Aside>not logged</Aside>;
}

function columnsOf({ before, after }: TailedChange): string[] {
  return Object.keys({ ...after, ...before });
}

/** What there is to know about a change beside its values. */
function remarkOn({ operation, before, withheld, oldRowSql }: TailedChange): string | undefined {
  if (operation === "truncate") return "The source removed every row.";
  if (withheld) return "The old row is not shown, since it may be one that the stream's filter excludes.";
  if (oldRowSql) return "The source logs no more of an old row than its key.";
  return operation === "update" && !before ? "No old row came with this change." : undefined;
}

interface ChangeRowProps {
  readonly change: TailedChange;
  readonly onOpen: () => void;
}

export const ChangeRow = memo(function ChangeRow({ change, onOpen }: ChangeRowProps): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const { label, tone } = OPERATIONS[change.operation];
  const toggle = (): void => {
    if (!isOpen) onOpen();
    setOpen(!isOpen);
  };
  return (
    <li>
      <button
        type="button"
        aria-expanded={isOpen}
        className="group grid w-full grid-cols-[auto_auto_auto_minmax(0,1fr)] items-center gap-x-3 gap-y-1 px-4 py-2 text-left -outline-offset-2 hover:bg-sunken/60 @3xl:grid-cols-[auto_auto_auto_11rem_minmax(0,1fr)]"
        onClick={toggle}
      >
        <ChevronRight className="-mr-1 text-muted group-aria-expanded:rotate-90" />
        <time dateTime={change.time} title={change.time} className="text-xs text-muted tabular-nums">
          {formatClock(change.time)}
        </time>
        <span
          className={`w-16 rounded-md py-0.5 text-center text-xs font-medium ${TONES[tone].text} ${TONES[tone].wash}`}
        >
          {label}
        </span>
        <span className="truncate">
          <StreamName {...change} />
        </span>
        <span className="col-span-full truncate font-mono text-xs @3xl:col-span-1">
          <Gist change={change} />
        </span>
      </button>
      {isOpen && <Comparison change={change} />}
    </li>
  );
});

/** The key, and then what has changed, or else the first values. */
function Gist({ change }: { readonly change: TailedChange }): ReactNode {
  const { before, after, changed, primaryKey } = change;
  if (!before && !after) return <Aside>{remarkOn(change)!}</Aside>;
  const telling = changed.length > 0 && !change.oldRowSql ? changed : columnsOf(change);
  return [...new Set([...primaryKey, ...telling])].slice(0, GIST_COLUMNS).map((column) => (
    <Fragment key={column}>
      <span className="text-muted not-first:ml-2">{column}</span>{" "}
      {changed.includes(column) ? (
        <mark className="rounded bg-warn-wash px-1 text-ink">
          <Cell row={before} column={column} /> → <Cell row={after} column={column} />
        </mark>
      ) : (
        <Cell row={after ?? before} column={column} />
      )}{" "}
    </Fragment>
  ));
}

function Comparison({ change }: { readonly change: TailedChange }): ReactNode {
  const { before, after, changed, primaryKey } = change;
  const sides = [
    { title: "Before", row: before, wash: "bg-bad-wash" },
    { title: "After", row: after, wash: "bg-good-wash" },
  ].filter(({ row }) => row);
  const remark = remarkOn(change);
  return (
    <div className="space-y-2 px-4 pt-1 pb-3">
      {sides.length > 0 && (
        <div className="overflow-hidden rounded-lg border [&_table]:table-fixed">
          <DataTable label={`The values of the ${change.operation} at ${change.time}`}>
            <thead>
              <tr>
                <th scope="col" className="w-1/4">
                  Column
                </th>
                {sides.map(({ title }) => (
                  <th key={title} scope="col">
                    {title}
                  </th>
                ))}
              </tr>
            </thead>
            <tbody className="align-top font-mono wrap-anywhere">
              {columnsOf(change).map((column) => (
                <tr key={column}>
                  <th scope="row" className={changed.includes(column) ? "font-semibold" : "font-normal text-muted"}>
                    {primaryKey.includes(column) && <KeyMark />}
                    {column}
                    {changed.includes(column) && <span className="sr-only"> (changed)</span>}
                  </th>
                  {sides.map(({ title, row, wash }) => (
                    <td key={title} className={`whitespace-pre-wrap ${changed.includes(column) ? wash : ""}`}>
                      <Cell row={row} column={column} />
                    </td>
                  ))}
                </tr>
              ))}
            </tbody>
          </DataTable>
        </div>
      )}
      {remark && <p className="text-xs text-muted">{remark}</p>}
    </div>
  );
}
