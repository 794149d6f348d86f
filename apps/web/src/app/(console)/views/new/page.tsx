export { NewViewPage as default } from "../../../../views/edit-pages.tsx";
