export { ViewsPage as default } from "../../../views/list-page.tsx";
