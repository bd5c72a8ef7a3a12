// The entry point in a notebook: the sliders and the kernel's `index` follow each other.
import { mount } from "./figure.js";

async function render({ model, el }) {
  const figure = await mount(el, model.get("_spec"), model.get("index"), (index) => {
    model.set("index", index);
    model.save_changes();
  });
  const follow = () => figure.show(model.get("index"));
  model.on("change:index", follow);
  follow();
  return () => {
    model.off("change:index", follow);
    figure.dispose();
  };
}

export default { render };
