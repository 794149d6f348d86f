import type { View } from "@rowtide/control/api-types";
import type { ReactNode } from "react";
import { useStored } from "../api/queries.ts";
import { LinkButton } from "../ui/button.tsx";
import { Notice } from "../ui/notice.tsx";
import { viewPage, viewPath } from "./addresses.ts";
import { stateOf } from "./view-state.tsx";

/** A connection that reads a view goes on looking well while that view stands still. */
export function SourceViewNotice({ viewId }: { readonly viewId: string }): ReactNode {
  const view = useStored<View>(viewPath(viewId), { refetchInterval: 3000 }).data;
  if (!view || stateOf(view).tone === "good") return null;
  return (
    <Notice
      tone={stateOf(view).tone}
      title={`The view ${view.name} is not live, so no new changes reach this connection.`}
      action={<LinkButton href={viewPage(viewId)}>Go to the view</LinkButton>}
    >
      <p className="text-muted">{view.error?.message ?? stateOf(view).label}</p>
    </Notice>
  );
}
