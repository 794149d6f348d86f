import type { LogLine } from "@rowtide/control/api-types";
import { Download, ScrollText, Search } from "lucide-react";
import { type ReactNode, useState } from "react";
import { API_ROOT } from "../api/client.ts";
import { connectionPath } from "../connections/addresses.ts";
import { Button, Spinner } from "../ui/button.tsx";
import { SearchBox } from "../ui/form.tsx";
import { Card, Empty } from "../ui/layout.tsx";
import { Loaded } from "../ui/loaded.tsx";
import { ErrorNotice } from "../ui/notice.tsx";
import { Segmented } from "../ui/segmented.tsx";
import { useAfterTyping } from "../ui/use-after-typing.ts";
import { LogLines } from "./log-lines.tsx";
import { useLog } from "./use-log.ts";

const LEVELS = [
  { value: "info", label: "All" },
  { value: "warn", label: "Warnings and errors" },
  { value: "error", label: "Errors" },
] as const;

const POLL_MS = 1500;
const LONGEST_SEARCH = 200;

interface LogCardProps {
  readonly title: string;
  readonly connectionId: string;
  /** Without it, the lines of all jobs and of the continuous sync. */
  readonly jobId?: number;
  readonly hasEnded?: boolean;
  readonly isTall?: boolean;
}

export function LogCard({ title, connectionId, jobId, hasEnded, isTall }: LogCardProps): ReactNode {
  const [typed, setTyped] = useState("");
  const [level, setLevel] = useState<LogLine["level"]>("info");
  const search = useAfterTyping(typed).trim();
  const filters = new URLSearchParams({ search, level, jobId: `${jobId ?? ""}` }).toString();
  const path = `${connectionPath(connectionId)}/logs`;
  // Other filters show other lines, and so start at the end again.
  const [scrolledUpIn, setScrolledUpIn] = useState<string>();
  if (scrolledUpIn && scrolledUpIn !== filters) setScrolledUpIn(undefined);
  const { query, earlier } = useLog(`${path}?${filters}`, !hasEnded && POLL_MS, !scrolledUpIn);
  const empty =
    search || level !== "info" ? (
      <Empty icon={Search} title="No line fits these filters" />
    ) : (
      <Empty icon={ScrollText} title="Nothing is logged" description={!hasEnded && "Lines appear here as they come."} />
    );
  const download = (
    <a href={`${API_ROOT}${path}/download?${filters}`} download className="link flex items-center gap-1.5">
      {query.isPlaceholderData ? <Spinner /> : <Download />}
      Download
    </a>
  );
  return (
    <Card title={title} action={download}>
      <div className="flex flex-wrap items-center gap-2 border-b px-4 py-2.5">
        <SearchBox label="Search the log" maxLength={LONGEST_SEARCH} value={typed} onChange={setTyped} />
        <Segmented label="Level" options={LEVELS} value={level} onChange={setLevel} />
      </div>
      <Loaded query={query}>
        {({ lines, hasEarlier }) =>
          lines.length === 0 ? (
            empty
          ) : (
            <LogLines
              {...{ lines, search, isTall }}
              connectionId={jobId ? undefined : connectionId}
              isFollowing={!scrolledUpIn}
              onFollow={(isFollowing) => setScrolledUpIn(isFollowing ? undefined : filters)}
            >
              {hasEarlier && (
                <div className="grid justify-items-center gap-2 px-4 pt-3 font-sans">
                  <ErrorNotice error={earlier.error} />
                  <Button busy={earlier.isPending} onClick={() => earlier.mutate()}>
                    Show earlier lines
                  </Button>
                </div>
              )}
            </LogLines>
          )
        }
      </Loaded>
    </Card>
  );
}
