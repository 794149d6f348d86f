import type { ShownValue } from "@rowtide/control/api-types";
import { KeyRound } from "lucide-react";
import type { ReactNode } from "react";
import { DataTable } from "./data-table.tsx";

const NUMBER = /^((small|big|tiny)?int(eger)?\b|numeric|decimal|real|double|float)[^[]*$/i;

/** A value's exact text. Whatever else it says is set apart, so that it cannot be taken for text. */
export function Value({ value }: { readonly value: ShownValue }): ReactNode {
  if (value === null || value === "") return <Aside>{value === null ? "null" : "empty"}</Aside>;
  if (typeof value === "string") return value;
  return (
    <>
      {value.startsWith}
      <Aside>… cut</Aside>
    </>
  );
}

export function Aside({ children }: { readonly children: string }): ReactNode {
  return <i className="font-sans text-muted">{children}</i>;
}

export function KeyMark(): ReactNode {
  return <KeyRound role="img" aria-label="key" className="mr-1 inline size-3 text-accent" />;
}

interface RowTableProps {
  readonly columns: readonly { readonly name: string; readonly type?: string }[];
  readonly primaryKey: readonly string[];
  readonly rows: readonly (readonly ShownValue[])[];
}

/** Rows of a user's data, one line each. */
export function RowTable({ columns, primaryKey, rows }: RowTableProps): ReactNode {
  const alignments = columns.map(({ type = "" }) => (NUMBER.test(type) ? "text-right" : ""));
  return (
    <DataTable label="Rows">
      <thead>
        <tr>
          {columns.map(({ name, type }, index) => (
            <th key={name} scope="col" className={alignments[index]}>
              {primaryKey.includes(name) && <KeyMark />}
              <span className="text-ink">{name}</span> <span className="block font-normal">{type}</span>
            </th>
          ))}
        </tr>
      </thead>
      <tbody className="font-mono">
        {rows.map((row, place) => (
          <tr key={place}>
            {row.map((value, index) => (
              <td
                key={index}
                className={`max-w-80 overflow-hidden text-ellipsis whitespace-nowrap ${alignments[index]}`}
                title={typeof value === "string" ? value : value ? `${value.startsWith}… (cut)` : undefined}
              >
                <Value value={value} />
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </DataTable>
  );
}
