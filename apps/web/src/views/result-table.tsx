import type { ViewPreview } from "@rowtide/control/api-types";
import { Table2 } from "lucide-react";
import type { ReactNode } from "react";
import { formatCount } from "../format.ts";
import { Empty } from "../ui/layout.tsx";
import { RowTable } from "../ui/row-table.tsx";

export function ResultTable({ preview }: { readonly preview: ViewPreview }): ReactNode {
  const { columns, primaryKey, rows, sampled } = preview;
  return (
    <>
      <RowTable columns={columns} primaryKey={primaryKey} rows={rows} />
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
