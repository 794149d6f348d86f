"use client";

import type { ReactNode } from "react";
import { Button } from "../../ui/button.tsx";
import { PageHeader } from "../../ui/layout.tsx";
import { ErrorNotice } from "../../ui/notice.tsx";

const HINT = "Syncs are not affected. If Rowtide was upgraded since this tab was opened, reloading mends it.";

/** Stands in for a page that threw, so that the navigation still works. */
export default function BrokenPage({ error }: { readonly error: Error }): ReactNode {
  return (
    <>
      <PageHeader title="Cannot show this page" />
      <ErrorNotice
        error={{ message: error.message, hint: HINT }}
        action={<Button onClick={() => location.reload()}>Reload</Button>}
      />
    </>
  );
}
