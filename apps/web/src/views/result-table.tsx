import type { ViewPreview } from "@rowtide/control/api-types";
import { KeyRound, Table2 } from "lucide-react";
import type { ReactNode } from "react";
import { formatCount } from "../format.ts";
import { Empty } from "../ui/layout.tsx";

const LONGEST_VALUE = 500;
const NUMBER = /^(smallint|integer|bigint|numeric|real|double)[^[]*$/;

export function ResultTable({ preview }: { readonly preview: ViewPreview }): ReactNode {
  const { columns, primaryKey, rows, sampled } = preview;
  const cell = (index: number): string =>
    `px-3 py-1.5 first:pl-4 last:pr-4 ${NUMBER.test(columns[index]!.type) ? "text-right" : "text-left"}`;
  return (
    <>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it. */}
      <section tabIndex={0} aria-label="Rows" className="max-h-96 overflow-auto -outline-offset-2">
        <table className="w-full text-xs whitespace-nowrap">
          <thead className="sticky top-0 bg-sunken">
            <tr>
              {columns.map(({ name, type }, index) => (
                <th key={name} scope="col" className={`font-medium ${cell(index)}`}>
                  {primaryKey.includes(name) && (
                    <KeyRound role="img" aria-label="key" className="mr-1 inline size-3 text-accent" />
                  )}
                  {name} <span className="block font-normal text-muted">{type}</span>
                </th>
              ))}
            </tr>
          </thead>
          <tbody className="divide-y font-mono">
            {rows.map((row, place) => (
              <tr key={place}>
                {row.map((value, index) => (
                  <td key={index} className={`max-w-80 truncate ${cell(index)}`} title={value?.slice(0, LONGEST_VALUE)}>
                    {value?.slice(0, LONGEST_VALUE) ?? <i className="text-muted">null</i>}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </section>
      {rows.length === 0 && <Empty icon={Table2} title="No rows" />}
      <p className="border-t px-4 py-2.5 text-xs text-muted">
        {formatCount(rows.length, "row")} shown.{" "}
        {sampled.length > 0 && (
          <span className="text-warn">
            It is made from a sample of {sampled.map(({ name }) => name).join(", ")}, so joins and totals may be
            incomplete. The saved view reads every row.
          </span>
        )}
      </p>
    </>
  );
}
