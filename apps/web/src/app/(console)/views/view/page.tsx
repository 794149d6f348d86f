import type { ReactNode } from "react";
import { ViewPage } from "../../../../views/view-page.tsx";

export const metadata = { title: "View" };

export default function Page(): ReactNode {
  return <ViewPage />;
}
