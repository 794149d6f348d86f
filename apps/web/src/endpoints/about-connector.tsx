import type { Definition } from "@rowtide/control/api-types";
import type { ReactNode } from "react";
import { Notice } from "../ui/notice.tsx";

/** What to know before filling in a connector's form. */
export function AboutConnector({ definition }: { readonly definition: Definition }): ReactNode {
  const {
    traits: { caution },
    documentationUrl,
  } = definition;
  if (caution) {
    return (
      <Notice tone="warn" title={caution.title}>
        <p className="text-muted">{caution.detail}</p>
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
