import type { View, ViewPreview, ViewShape } from "@rowtide/control/api-types";
import { useMutation, useQuery } from "@tanstack/react-query";
import { Play } from "lucide-react";
import { useRouter } from "next/navigation";
import { type ReactNode, useRef, useState } from "react";
import { ApiError, api, refuseInvalid } from "../api/client.ts";
import { useChange } from "../api/queries.ts";
import { differ } from "../differ.ts";
import { Button, LinkButton } from "../ui/button.tsx";
import { Form, TextField } from "../ui/form.tsx";
import { Card, Section } from "../ui/layout.tsx";
import { LeaveGuard } from "../ui/leave-guard.tsx";
import { Loading } from "../ui/loaded.tsx";
import { ErrorNotice } from "../ui/notice.tsx";
import { Badge } from "../ui/tone.tsx";
import { useAfterTyping } from "../ui/use-after-typing.ts";
import { VIEWS, viewPage, viewPath } from "./addresses.ts";
import { doubtAbout, InputFields } from "./input-fields.tsx";
import { type Input, inputsOf, storedPicks, type Table, toInputRequests } from "./inputs.ts";
import { KeyFields } from "./key-fields.tsx";
import { ResultTable } from "./result-table.tsx";
import type { SqlEditorHandle } from "./sql-editor.tsx";
import { SqlField } from "./sql-field.tsx";
import { quoted } from "./sql-names.ts";
import { TableBrowser } from "./table-browser.tsx";
import { useCatalog } from "./use-catalog.ts";

function isSqlFault(error: Error | null): error is ApiError {
  return error instanceof ApiError && error.position !== undefined;
}

function obstacleIn(inputs: readonly Input[]): string | undefined {
  return inputs.length === 0 ? "Write a SELECT that reads a table" : inputs.map(doubtAbout).find(Boolean);
}

/** The server's word on the draft, asked for at each pause in typing. An error counts only for the present draft. */
function useShape(draft: object, isComplete: boolean): { shape: ViewShape | undefined; error: Error | null } {
  const present = isComplete ? JSON.stringify(draft) : "";
  const settled = useAfterTyping(present);
  const { data, error } = useQuery({
    queryKey: ["view shape", settled],
    queryFn: () => api<ViewShape>("POST", "/views/check", JSON.parse(settled)),
    enabled: settled !== "",
    gcTime: 0,
  });
  return { shape: isComplete ? data : undefined, error: settled === present ? error : null };
}

export function ViewForm({ stored }: { readonly stored?: View }): ReactNode {
  const router = useRouter();
  const editor = useRef<SqlEditorHandle>(null);
  const [name, setName] = useState(stored?.name ?? "");
  // The editor holds each line end as one character, and a fault's position must count as it does.
  const storedSql = stored?.sql.replace(/\r\n?/g, "\n") ?? "";
  const [sql, setSql] = useState(storedSql);
  const [picks, setPicks] = useState(() => storedPicks(stored?.inputs ?? []));
  const storedKey = stored?.keyIsInferred ? undefined : stored?.primaryKey;
  const [key, setKey] = useState<readonly string[] | undefined>(storedKey);
  const catalog = useCatalog(stored);
  const inputs = inputsOf(sql, catalog.tables, picks);
  const storedInputs = inputsOf(storedSql, catalog.tables, storedPicks(stored?.inputs ?? []));
  const isEdited = differ(
    [name, sql, key, toInputRequests(inputs)],
    [stored?.name ?? "", storedSql, storedKey, toInputRequests(storedInputs)],
  );
  const obstacle = obstacleIn(inputs);
  const query = { viewId: stored?.viewId, sql, inputs: toInputRequests(inputs) };
  const draft = { ...query, primaryKey: key ?? [] };
  const version = JSON.stringify(draft);
  const checked = useShape(query, !obstacle);

  const mistakes = obstacle ? [{ path: ["sql"], message: obstacle }] : [];
  const preview = useMutation({
    mutationFn: async (_version: string) => {
      refuseInvalid(mistakes);
      return api<ViewPreview>("POST", "/views/preview", draft);
    },
  });
  const save = useChange(async (_version: string) => {
    refuseInvalid([...(name.trim() ? [] : [{ path: ["name"], message: "A name is required" }]), ...mistakes]);
    const request = { ...draft, name };
    const saved = await (stored
      ? api<View>("PATCH", viewPath(stored.viewId), request)
      : api<View>("POST", VIEWS.href, request));
    router.push(viewPage(saved.viewId));
  });
  const [saveError, previewError] = [save, preview].map(({ error, variables }) =>
    variables === version ? error : null,
  );
  const fault = [saveError!, previewError!, checked.error].find(isSqlFault);

  const pick = (spelling: string, table: Table): void => setPicks(new Map(picks).set(spelling, table));
  const insert = (table: Table): void => {
    editor.current?.insert(quoted(table.name));
    if (!inputs.some((input) => input.mention.name === table.name && input.table)) pick(quoted(table.name), table);
  };
  const showPreview = (): void => void (preview.isPending || preview.mutate(version));
  const actions = (
    <>
      <Button type="submit" variant="primary" busy={save.isPending || save.isSuccess}>
        {stored ? "Save and rebuild" : "Create view"}
      </Button>
      <LinkButton href={stored ? viewPage(stored.viewId) : VIEWS.href}>Cancel</LinkButton>
    </>
  );
  const previewAction = (
    <div className="flex items-center gap-3">
      {preview.data && preview.variables !== version && <Badge tone="neutral">Edited since</Badge>}
      <Button icon={Play} busy={preview.isPending} onClick={showPreview}>
        Run preview
      </Button>
    </div>
  );
  return (
    <Form error={saveError!} onSubmit={() => save.mutate(version)} actions={actions}>
      {isEdited && !save.isSuccess && <LeaveGuard loss="What you have entered for this view is lost." />}
      <div className="grid grid-cols-1 items-start gap-5 @3xl:grid-cols-[minmax(0,1fr)_21rem] @3xl:grid-rows-[auto_1fr]">
        <div className="panel space-y-4 p-4">
          <TextField
            label="Name"
            path={["name"]}
            placeholder="enriched_orders"
            description="Its stream has this name, and so do the tables and topics that it is synced to."
            value={name}
            onChange={setName}
          />
          <SqlField
            {...{ editor, sql, fault }}
            tables={catalog.tables}
            inputs={inputs.flatMap(({ mention, table }) => (table ? { ...table, name: mention.name } : []))}
            onChange={setSql}
            onPreview={showPreview}
          />
          {!fault && <ErrorNotice error={checked.error} tone="warn" />}
        </div>
        <div className="space-y-5 @3xl:row-span-2">
          <div className="panel divide-y">
            <Section title="Inputs" description="The SQL can read these and nothing else.">
              <InputFields inputs={inputs} tables={catalog.tables} isLoading={catalog.isLoading} onPick={pick} />
            </Section>
            <Section title="Key" description="Destinations update and delete rows by it.">
              <KeyFields shape={checked.shape} chosen={key} onChange={setKey} />
            </Section>
          </div>
          <TableBrowser catalog={catalog} onInsert={insert} />
        </div>
        <Card title="Preview" action={previewAction}>
          {preview.isPending && <Loading label="Running the query" />}
          {preview.data && <ResultTable preview={preview.data} />}
          {!preview.isPending && !preview.data && (
            <div className="p-4">
              {previewError ? (
                <ErrorNotice error={previewError} />
              ) : (
                <p className="text-muted">Shows the first rows of the result. Nothing is saved.</p>
              )}
            </div>
          )}
        </Card>
      </div>
    </Form>
  );
}
