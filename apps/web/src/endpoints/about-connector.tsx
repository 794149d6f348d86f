import type { Definition } from "@rowtide/control/api-types";
import type { ReactNode } from "react";
import { Notice } from "../ui/notice.tsx";

/** What to know before filling in a connector's form. */
export function AboutConnector({ definition }: { readonly definition: Definition }): ReactNode {
  const { type, documentationUrl } = definition;
  if (type === "db2") {
    return (
      <Notice tone="warn" title="This connector has not been run against a real Db2.">
        <p className="text-muted">
          It was written from IBM's documentation, and tested on capture tables emulated in another database. Try it on
          a copy, and check what arrives, before you rely on it.
        </p>
      </Notice>
    );
  }
  return (
    documentationUrl && (
      <a href={documentationUrl} target="_blank" rel="noreferrer" className="link block w-fit">
        The connector's documentation
      </a>
    )
  );
}
