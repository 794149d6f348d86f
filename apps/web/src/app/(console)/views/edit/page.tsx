export { EditViewPage as default } from "../../../../views/edit-pages.tsx";
