// The entry point on a page with no kernel. Each figure brings a copy; the first one serves all.
import { mount } from "./figure.js";

class ExplorerElement extends HTMLElement {
  connectedCallback() {
    const spec = JSON.parse(this.dataset.spec);
    this.mounted ??= mount(this, spec, spec.index);
  }
}

if (!customElements.get("diffint-explorer")) {
  customElements.define("diffint-explorer", ExplorerElement);
}
