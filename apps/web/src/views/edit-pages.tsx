"use client";

import type { View } from "@rowtide/control/api-types";
import type { ReactNode } from "react";
import { useStored } from "../api/queries.ts";
import { ItemPage, useItemId } from "../ui/item-page.tsx";
import { PageHeader } from "../ui/layout.tsx";
import { VIEWS, viewPage, viewPath } from "./addresses.ts";
import { ViewForm } from "./view-form.tsx";

export function NewViewPage(): ReactNode {
  return (
    <>
      <PageHeader title="New view" parent={VIEWS} description="One SELECT over tables of any CDC sources." />
      <ViewForm />
    </>
  );
}

export function EditViewPage(): ReactNode {
  return (
    <ItemPage noun="view" parent={VIEWS} query={useStored<View>(viewPath(useItemId()))}>
      {(view) => (
        <>
          <PageHeader
            title={`Edit ${view.name}`}
            parent={{ href: viewPage(view.viewId), label: view.name }}
            description="Saving rebuilds the view. Its destinations are sent only the difference."
          />
          <ViewForm key={view.viewId} stored={view} />
        </>
      )}
    </ItemPage>
  );
}
