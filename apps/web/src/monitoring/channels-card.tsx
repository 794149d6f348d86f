import type { AlertChannel, AlertChannelTest } from "@rowtide/control/api-types";
import { Pencil, Plus, Send, Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import { api } from "../api/client.ts";
import { useChange, useList } from "../api/queries.ts";
import { formatCount, formatPeriod } from "../format.ts";
import { ActionMenu } from "../ui/action-menu.tsx";
import { Button } from "../ui/button.tsx";
import { DialogButton } from "../ui/dialog-button.tsx";
import { Actions, Card, IconTile } from "../ui/layout.tsx";
import { Loaded } from "../ui/loaded.tsx";
import { ErrorNotice, Notice } from "../ui/notice.tsx";
import { PagedList } from "../ui/pager.tsx";
import { RelativeTime } from "../ui/relative-time.tsx";
import { ChannelDialog } from "./channel-dialog.tsx";
import { CHANNEL_TYPES, CHANNELS, channelPath } from "./channels.ts";
import { EVENT_ORDER, EVENTS } from "./events.ts";

function scopeOf({ events = [], intervalSeconds }: AlertChannel): string {
  if (intervalSeconds) return `Every ${formatPeriod(intervalSeconds)}`;
  return events.length === EVENT_ORDER.length ? "Every alert" : events.map((event) => EVENTS[event]).join(", ");
}

function ChannelRow({ channel }: { readonly channel: AlertChannel }): ReactNode {
  const { type, name, origin, lastSentAt, lastError, pendingAlerts } = channel;
  const { noun, icon } = CHANNEL_TYPES[type];
  const test = useChange(() => api<AlertChannelTest>("POST", `${channelPath(channel)}/test`));
  const remove = useChange(() => api("DELETE", channelPath(channel)));
  const error = test.error ?? test.data?.error ?? lastError;
  return (
    <li className="py-3 pr-2 pl-4">
      <div className="flex items-center gap-3">
        <span className="@max-md:hidden">
          <IconTile icon={icon} />
        </span>
        <div className="min-w-0 flex-1">
          <p className="font-medium">{name}</p>
          <p className="text-xs text-muted wrap-anywhere">
            {origin} · {scopeOf(channel)}
          </p>
          <p className="text-xs text-muted">
            {lastSentAt ? (
              <>
                Last sent <RelativeTime instant={lastSentAt} />
              </>
            ) : (
              `No ${type === "heartbeat" ? "beat" : "alert"} sent yet`
            )}
            {pendingAlerts > 0 && <span className="text-warn"> · {formatCount(pendingAlerts, "alert")} waiting</span>}
          </p>
        </div>
        <Button icon={Send} aria-label={`Test ${name}`} busy={test.isPending} onClick={() => test.mutate()}>
          Test
        </Button>
        <ActionMenu
          variant="quiet"
          label={`Actions for ${name}`}
          actions={[
            {
              icon: Pencil,
              verb: "Edit",
              dialog: (closing) => <ChannelDialog type={type} stored={channel} {...closing} onSaved={test.reset} />,
            },
            {
              icon: Trash2,
              verb: "Delete",
              title: `Delete ${name}?`,
              consequence: `Nothing more is sent to this ${noun}, and its stored URL is lost.`,
              run: () => remove.mutateAsync(),
            },
          ]}
        />
      </div>
      <div className="mt-3 pr-2 empty:hidden">
        <ErrorNotice error={error} />
        {!error && test.data && <Notice tone="good" title="The test arrived." />}
      </div>
    </li>
  );
}

interface ChannelsCardProps {
  readonly title: string;
  readonly description: string;
  readonly types: readonly AlertChannel["type"][];
  readonly empty: ReactNode;
}

export function ChannelsCard({ title, description, types, empty }: ChannelsCardProps): ReactNode {
  const all = useList<AlertChannel>(CHANNELS, { refetchInterval: 3000 });
  return (
    <Card
      title={title}
      description={description}
      action={
        <Actions>
          {types.map((type) => (
            <DialogButton key={type} icon={Plus} dialog={(closing) => <ChannelDialog type={type} {...closing} />}>
              New {CHANNEL_TYPES[type].noun}
            </DialogButton>
          ))}
        </Actions>
      }
    >
      <Loaded query={all}>
        {(channels) => {
          const own = channels.filter(({ type }) => types.includes(type));
          if (own.length === 0) return empty;
          return (
            <PagedList items={own}>{(channel) => <ChannelRow key={channel.channelId} channel={channel} />}</PagedList>
          );
        }}
      </Loaded>
    </Card>
  );
}
