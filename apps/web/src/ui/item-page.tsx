import type { UseQueryResult } from "@tanstack/react-query";
import { useSearchParams } from "next/navigation";
import type { ComponentProps, ReactNode } from "react";
import { PageHeader } from "./layout.tsx";
import { Loaded } from "./loaded.tsx";

/** An empty id would turn the item's API path into that of the whole list. */
export function useItemId(): string {
  return useSearchParams().get("id") || "without an id";
}

interface ItemPageProps<Item> extends Pick<ComponentProps<typeof PageHeader>, "parent"> {
  readonly noun: string;
  readonly query: UseQueryResult<Item>;
  readonly children: (item: Item) => ReactNode;
}

/** The page of one stored item, which has a heading and a way back even if the item is gone. */
export function ItemPage<Item>({ noun, parent, query, children }: ItemPageProps<Item>): ReactNode {
  return (
    <>
      {query.isLoadingError && <PageHeader title={`Cannot show this ${noun}`} parent={parent} />}
      {query.isPending && <span className="skeleton mt-7 mb-8 h-5 w-56" />}
      <Loaded query={query}>{children}</Loaded>
    </>
  );
}
