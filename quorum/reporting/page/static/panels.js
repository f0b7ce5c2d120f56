// Each section shows the panel that matches its menus. Paper gets one for every task, and for every
// language unless there are many or their rows fill more than a page.
for (const group of document.querySelectorAll("[data-switch]")) {
  const MOST_LANGUAGES = 4;
  const MOST_ROWS = 36;
  const section = group.closest("section").id;
  const menus = [...group.querySelectorAll("select")];
  const panels = [...group.querySelectorAll(".panel")];
  const nLanguages = new Set(panels.map(({ dataset }) => dataset.language)).size;
  const nRows = Math.max(...panels.map((panel) => panel.querySelectorAll("tbody tr, figure").length));
  const hasMany = nLanguages > MOST_LANGUAGES || (nLanguages > 1 && nLanguages * nRows > MOST_ROWS);
  const places = Map.groupBy(panels, ({ dataset }) => JSON.stringify([dataset.task, hasMany || dataset.language]));
  const key = (menu) => `${section}.${menu.name}`;
  const fit = (panel) => menus.filter((menu) => panel.dataset[menu.name] === menu.value).length;

  group.querySelector(".abridged").hidden = !hasMany;
  group.addEventListener("change", ({ target }) => address.set(section, { [key(target)]: target.value }));
  address.watch((values) => {
    for (const menu of menus) address.choose(menu, values[key(menu)] ?? menu.options[0].value);
    for (const panel of panels) panel.hidden = fit(panel) < menus.length;
    group.querySelector(".nothing").hidden = panels.some((panel) => !panel.hidden);
    for (const alike of places.values()) {
      const printed = alike.reduce((best, panel) => (fit(panel) > fit(best) ? panel : best));
      for (const panel of alike) panel.classList.toggle("unprinted", panel !== printed);
    }
  });
}

// Headers stick to whatever scrolls. For a heat map that fits the page's width, that is the page.
// A wider one scrolls sideways in a box, within which its header is moved down to stay in sight.
{
  const maps = [...document.querySelectorAll(".heat")];
  const pin = () => {
    const top = document.querySelector("nav").offsetHeight;
    for (const map of maps.filter((each) => each.offsetWidth)) {
      const box = map.parentElement;
      const fits = box.classList.toggle("fits", map.offsetWidth <= box.clientWidth);
      map.tHead.style.setProperty("--top", `${fits ? top : Math.max(top - box.getBoundingClientRect().top, 0)}px`);
    }
  };
  addEventListener("scroll", pin, { passive: true });
  addEventListener("resize", pin);
  address.watch(pin);
}
