import type { Stream } from "@rowtide/control/api-types";
import { Search } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { ConnectionProps } from "../connections/addresses.ts";
import { formatCount } from "../format.ts";
import { useStartJob } from "../jobs/use-start-job.ts";
import { fullName, streamKey } from "../streams/selection.ts";
import { StreamName } from "../streams/stream-name.tsx";
import { FILTER_EXAMPLE, FILTER_SYNTAX } from "../streams/transforms.ts";
import { Button } from "../ui/button.tsx";
import type { DialogProps } from "../ui/dialog-button.tsx";
import { Form, matchesSearch, SearchBox, TextField } from "../ui/form.tsx";
import { FormDialog } from "../ui/form-dialog.tsx";
import { Empty } from "../ui/layout.tsx";
import { Prose } from "../ui/notice.tsx";
import { PagedList } from "../ui/pager.tsx";

const FEW_STREAMS = 8;

/** With `stream`, it offers that one alone. */
type BackfillProps = ConnectionProps & DialogProps & { readonly stream?: Stream };

function BackfillForm({ connection, stream: only, onClose }: BackfillProps): ReactNode {
  const offered = only ? [only] : connection.configurations.streams;
  /** The filter of each chosen stream, by `streamKey`. */
  const [filters, setFilters] = useState(new Map(offered.length === 1 ? [[streamKey(offered[0]!), ""]] : []));
  const [search, setSearch] = useState("");
  const start = useStartJob(connection);
  const chosen = offered.filter((stream) => filters.has(streamKey(stream)));
  const found = offered.filter((stream) => matchesSearch(search, fullName(stream)));

  function choose(streams: readonly Stream[], filter: string | undefined): void {
    const next = new Map(filters);
    for (const key of streams.map(streamKey)) {
      if (filter === undefined) next.delete(key);
      else next.set(key, filter);
    }
    setFilters(next);
    // An error names its stream by its place among the chosen ones, which may have moved.
    if (start.isError) start.reset();
  }

  function submit(): void {
    const streams = chosen.map(({ namespace, name }) => {
      const filter = filters.get(streamKey({ namespace, name }))!.trim();
      return { namespace, name, filter: filter || undefined };
    });
    start.mutate({ jobType: "backfill", streams }, { onSuccess: onClose });
  }

  const actions = (
    <>
      <span role="status" className="mr-auto text-xs text-muted">
        {formatCount(chosen.length, "table")} chosen
      </span>
      <Button onClick={onClose}>Cancel</Button>
      <Button type="submit" variant="primary" disabled={chosen.length === 0} busy={start.isPending}>
        Start backfill
      </Button>
    </>
  );
  return (
    <Form error={start.error} onSubmit={submit} actions={actions}>
      <div className="space-y-2">
        {offered.length > FEW_STREAMS && (
          <div className="flex gap-2">
            <SearchBox label="Search streams" value={search} onChange={setSearch} />
            <Button
              onClick={() =>
                choose(
                  found.filter((stream) => !filters.has(streamKey(stream))),
                  "",
                )
              }
            >
              {search.trim() ? "Select all found" : "Select all"}
            </Button>
          </div>
        )}
        <div className="panel max-h-[50vh] overflow-y-auto">
          {found.length === 0 && <Empty icon={Search} title="No stream fits the search" />}
          <PagedList key={search} items={found}>
            {(stream) => {
              const key = streamKey(stream);
              const filter = filters.get(key);
              return (
                <li key={key} className="space-y-2 px-3 py-2.5">
                  <label className="flex cursor-pointer items-center gap-3">
                    <input
                      type="checkbox"
                      checked={filter !== undefined}
                      onChange={() => choose([stream], filter === undefined ? "" : undefined)}
                    />
                    <StreamName {...stream} />
                  </label>
                  {filter !== undefined && (
                    <div className="ml-7 [&_input]:font-mono [&_input]:text-xs">
                      <TextField
                        label="Only rows where"
                        aria-label={`Only rows of ${fullName(stream)} where`}
                        path={["streams", `${chosen.indexOf(stream)}`]}
                        optional
                        placeholder={FILTER_EXAMPLE}
                        value={filter}
                        onChange={(typed) => choose([stream], typed)}
                      />
                    </div>
                  )}
                </li>
              );
            }}
          </PagedList>
        </div>
        <p className="text-xs text-muted">
          <Prose text={`Without a filter, all rows are read. ${FILTER_SYNTAX}`} />
        </p>
      </div>
    </Form>
  );
}

export function BackfillDialog(props: BackfillProps): ReactNode {
  return (
    <FormDialog
      title="Backfill"
      description={`Rowtide reads the rows that these tables have now, and sends them to ${props.connection.destinationName}. In a mirror they undo any edits that were made to those rows. No change at the source is lost meanwhile, and a backfilled row never overwrites a newer one.`}
      {...props}
    >
      <BackfillForm {...props} />
    </FormDialog>
  );
}
