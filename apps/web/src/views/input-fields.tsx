import { ArrowLeft } from "lucide-react";
import type { ReactNode } from "react";
import { fullName } from "../streams/selection.ts";
import { Select } from "../ui/form.tsx";
import { type Input, type Table, tableKey } from "./inputs.ts";
import { spellingOf } from "./sql-names.ts";

interface InputFieldsProps {
  readonly inputs: readonly Input[];
  readonly tables: readonly Table[];
  readonly isLoading: boolean;
  readonly onPick: (spelling: string, table: Table) => void;
}

/** What keeps a name from being an input. */
export function doubtAbout({ mention, table, candidates }: Input): string | undefined {
  if (table) return undefined;
  return candidates.length > 1
    ? `${candidates.length} tables are named ${spellingOf(mention)}. Choose one.`
    : `No table of the ticked sources is named ${spellingOf(mention)}. Correct the name, or choose what it stands for.`;
}

/** Each table that the SQL names, with what it stands for. */
export function InputFields({ inputs, tables, isLoading, onPick }: InputFieldsProps): ReactNode {
  if (inputs.length === 0) return <p className="text-muted">The tables that the SQL names appear here.</p>;
  return (
    <ul className="grid grid-cols-[fit-content(40%)_auto_minmax(0,1fr)] items-center gap-2">
      {inputs.map((input) => {
        const spelling = spellingOf(input.mention);
        const likely = [...(input.table ? [input.table] : []), ...input.candidates];
        const options = new Map([...likely, ...tables].map((table) => [tableKey(table), table]));
        const doubt = !isLoading && doubtAbout(input);
        return (
          <li key={spelling} className="col-span-full grid grid-cols-subgrid items-center gap-y-1">
            <code className="text-xs wrap-anywhere">{spelling}</code>
            <ArrowLeft className="text-muted" />
            <Select
              aria-label={`Table for ${spelling}`}
              value={input.table ? tableKey(input.table) : ""}
              onChange={(key) => onPick(spelling, options.get(key)!)}
            >
              {!input.table && <option value="">{isLoading ? "Looking for it…" : "Choose a table"}</option>}
              {[...options].map(([key, table]) => (
                <option key={key} value={key}>
                  {fullName(table)} · {table.sourceName}
                </option>
              ))}
            </Select>
            {doubt && <p className="col-span-full text-xs font-medium text-warn">{doubt}</p>}
          </li>
        );
      })}
    </ul>
  );
}
