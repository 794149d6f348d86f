import type { DemoStarted, DemoStatus } from "@rowtide/control/api-types";
import { useMutation, useQueryClient } from "@tanstack/react-query";
import { ArrowRight, Database, type LucideIcon, Play, Store } from "lucide-react";
import { useRouter } from "next/navigation";
import type { PropsWithChildren, ReactNode } from "react";
import { api } from "../api/client.ts";
import { STORED, useStored } from "../api/queries.ts";
import { Tide } from "../shell/brand.tsx";
import { Button, LinkButton } from "../ui/button.tsx";
import { IconTile, PageTitle } from "../ui/layout.tsx";
import { ErrorNotice } from "../ui/notice.tsx";
import { connectionPage } from "./addresses.ts";

function Way({
  icon,
  title,
  text,
  children,
}: PropsWithChildren<{ icon: LucideIcon; title: string; text: string }>): ReactNode {
  return (
    <section className="panel flex flex-1 basis-64 flex-col items-start gap-3 p-5">
      <IconTile icon={icon} />
      <div className="flex-1 space-y-1 pb-1">
        <h2 className="font-semibold">{title}</h2>
        <p className="text-muted">{text}</p>
      </div>
      {children}
    </section>
  );
}

export function Welcome(): ReactNode {
  const client = useQueryClient();
  const router = useRouter();
  const demo = useStored<DemoStatus>("/demo");
  const start = useMutation({
    mutationFn: () => api<DemoStarted>("POST", "/demo"),
    onSuccess: ({ connectionId }) => {
      router.push(connectionPage(connectionId));
      return client.invalidateQueries({ queryKey: [STORED], refetchType: "none" });
    },
  });
  const isAvailable = demo.data?.available ?? true;
  return (
    <div className="mx-auto max-w-2xl space-y-7 sm:pt-12">
      <PageTitle title="Welcome" />
      <Tide />
      <div className="space-y-2 text-center">
        <h1 className="text-3xl font-semibold tracking-tight">Welcome to Rowtide</h1>
        <p className="text-base text-balance text-muted">
          It copies your tables once, then follows every insert, update and delete in the database's own log.
        </p>
      </div>
      <div className="flex flex-wrap gap-4">
        {isAvailable && (
          <Way
            icon={Store}
            title="See it work"
            text="Rowtide makes a small shop database that keeps changing, and syncs it to DuckDB. You need no database of your own."
          >
            <Button
              variant="primary"
              icon={Play}
              busy={start.isPending || start.isSuccess}
              onClick={() => start.mutate()}
            >
              Start the demo
            </Button>
          </Way>
        )}
        <Way
          icon={Database}
          title="Bring your own data"
          text="Add a PostgreSQL or MySQL source, choose where its rows should go, and pick the tables."
        >
          <LinkButton href="/connections/new" variant={isAvailable ? "secondary" : "primary"}>
            Connect a source
            <ArrowRight />
          </LinkButton>
        </Way>
      </div>
      <ErrorNotice error={start.error} />
    </div>
  );
}
