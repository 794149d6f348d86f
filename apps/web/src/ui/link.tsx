import NextLink from "next/link";
import type { ComponentProps, ReactNode } from "react";

/** Next would fetch three files for each link in sight, which holds up the page's own data. */
export function Link(props: ComponentProps<typeof NextLink>): ReactNode {
  return <NextLink prefetch={false} {...props} />;
}
