import type { ReactNode } from "react";
import { ViewsPage } from "../../../views/list-page.tsx";

export const metadata = { title: "Views" };

export default function Page(): ReactNode {
  return <ViewsPage />;
}
