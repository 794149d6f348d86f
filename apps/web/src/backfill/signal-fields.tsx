import type { ReactNode } from "react";
import type { Named } from "../streams/selection.ts";
import { Copyable } from "../ui/copyable.tsx";
import { TextField } from "../ui/form.tsx";
import { Section } from "../ui/layout.tsx";
import { createSignalTable, type Dialect, sendSignal } from "./signal-sql.ts";

interface SignalProps {
  readonly dialect: Dialect;
  readonly table: Named;
  /** The first of them serves as the example. */
  readonly streams: readonly Named[];
}

export function SignalExample({ dialect, table, streams }: SignalProps): ReactNode {
  const example = streams.find(({ name }) => name !== table.name) ?? { namespace: "", name: "my_table" };
  return (
    <>
      <p className="text-xs text-muted">Insert a row like this at the source, naming the tables to backfill:</p>
      <Copyable label="SQL that sends a signal" text={sendSignal(dialect, table, example)} />
    </>
  );
}

export function SignalFields({ onChange, ...props }: SignalProps & { onChange(table: Named): void }): ReactNode {
  const { dialect, table } = props;
  const tidy = { namespace: table.namespace.trim(), name: table.name.trim() };
  return (
    <Section
      title="Signal table"
      description="A row inserted in this table of the source starts a backfill, as with Debezium's signals."
    >
      <div className="grid gap-4 @2xl:grid-cols-2">
        <TextField
          label="Signal table's name"
          path={["signalTable"]}
          optional
          value={table.name}
          onChange={(name) => onChange({ ...table, name })}
        />
        {dialect !== "backticks" && (
          <TextField
            label="Its schema"
            optional
            value={table.namespace}
            onChange={(namespace) => onChange({ ...table, namespace })}
          />
        )}
      </div>
      {tidy.name && (
        <div className="space-y-1.5">
          <p className="text-xs text-muted">If the table is not there yet, create it before you save:</p>
          <Copyable label="SQL that creates the signal table" text={createSignalTable(dialect, tidy)} />
          <SignalExample {...props} table={tidy} />
        </div>
      )}
    </Section>
  );
}
