import type { ParkedStream } from "@rowtide/control/api-types";
import { RotateCw } from "lucide-react";
import type { ReactNode } from "react";
import { formatCount } from "../format.ts";
import { useStartJob } from "../jobs/use-start-job.ts";
import { fullName, streamKey } from "../streams/selection.ts";
import { StreamName } from "../streams/stream-name.tsx";
import { Button } from "../ui/button.tsx";
import { Card } from "../ui/layout.tsx";
import { ErrorNotice, Prose } from "../ui/notice.tsx";
import { PagedList } from "../ui/pager.tsx";
import { RelativeTime } from "../ui/relative-time.tsx";
import { Badge } from "../ui/tone.tsx";
import type { ConnectionProps } from "./addresses.ts";

function Row({ connection, stream }: ConnectionProps & { readonly stream: ParkedStream }): ReactNode {
  const { namespace, name, error, since } = stream;
  const resume = useStartJob(connection);
  return (
    <li className="space-y-2 px-4 py-3">
      <div className="flex flex-wrap items-start gap-x-4 gap-y-2">
        <div className="min-w-0 flex-1 basis-64 space-y-1">
          <p className="flex flex-wrap items-center gap-x-3 gap-y-1">
            <StreamName {...stream} />
            <Badge tone="bad">
              <span>
                Parked <RelativeTime instant={since} />
              </span>
            </Badge>
          </p>
          <p>{error.message}</p>
          <p className="whitespace-pre-line text-muted">
            <Prose text={error.hint} />
          </p>
          <p className="font-mono text-xs text-muted">{error.code}</p>
        </div>
        <Button
          icon={RotateCw}
          aria-label={`Resume ${fullName(stream)}`}
          disabled={connection.status === "inactive"}
          busy={resume.isPending}
          onClick={() => resume.mutate({ jobType: "refresh", streams: [{ namespace, name }] })}
        >
          Resume
        </Button>
      </div>
      <ErrorNotice error={resume.error} />
    </li>
  );
}

export function ParkedStreams({ connection }: ConnectionProps): ReactNode {
  const { parkedStreams } = connection;
  if (parkedStreams.length === 0) return null;
  return (
    <Card
      title={formatCount(parkedStreams.length, "parked stream")}
      description="A parked stream is not updated, while the others go on. Mend the cause, then resume it to copy it again."
    >
      <PagedList items={parkedStreams}>
        {(stream) => <Row key={streamKey(stream)} connection={connection} stream={stream} />}
      </PagedList>
    </Card>
  );
}
