// Each section shows the panels that match its menus. On paper it also shows those marked for print.
for (const group of document.querySelectorAll("[data-switch]")) {
  const menus = [...group.querySelectorAll("select")];
  const panels = [...group.querySelectorAll(".panel")];
  const show = () => {
    for (const panel of panels) {
      panel.hidden = menus.some((menu) => panel.dataset[menu.name] !== menu.value);
    }
    group.querySelector(".nothing").hidden = panels.some((panel) => !panel.hidden);
  };
  const showForPrint = () => {
    for (const panel of panels) panel.hidden &&= !("print" in panel.dataset);
  };
  group.addEventListener("change", show);
  addEventListener("beforeprint", showForPrint);
  addEventListener("afterprint", show);
  show();
}
