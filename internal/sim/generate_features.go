package sim

// addFeatures gives the destination one or more of the traits that plain schedules never have.
func (g *generator) addFeatures() {
	plain := g.steps[0]
	var traits string
	for traits == "" {
		traits = g.maybe(3, "%s", g.pick("ordered ordered=group"))
		if !g.has("owned") {
			traits += g.maybe(3, "existing=%s", g.pick("keep keep keep fail")) + g.maybe(6, "create-only") + g.maybe(5, "refers") + g.maybe(8, "mirrored")
		}
		if plain.Verb != "api" {
			continue
		}
		traits += g.maybe(4, "%s", g.pick("awaits awaits=bulk")) + g.maybe(5, "%s", g.pick("uploads uploads=once"))
		if g.has("assigns") && !g.has("owned") {
			traits += g.maybe(3, "unique names")
		}
	}
	g.steps = nil
	g.add("%s%s", plain, traits)
}

// featureChanges draws up to so many changes that matter to those traits.
func (g *generator) featureChanges(most int) {
	if !g.features {
		return
	}
	kinds := "none"
	for _, trait := range []string{"ordered", "existing", "names", "create-only", "refers", "mirrored", "awaits", "uploads"} {
		if g.has(trait) {
			kinds += " " + trait + " " + trait
		}
	}
	for range g.upTo(most) {
		switch g.pick(kinds) {
		case "ordered":
			g.add(g.pick("item item reject")+" %d", g.id())
			g.add("item %d %s", g.id(), g.pick("group=0 group=1 note=x note=y name=Bob"))
		case "existing", "names":
			g.add("item %d key=k%d mail=m%[2]d", g.id(), g.id())
		case "create-only":
			g.add("item %d secret=%s", g.id(), g.pick("x y"))
			if g.shared {
				g.add("edit %s %s", g.key(), createOnlyField)
			}
		case "refers":
			g.add("item %d parent=%d%s", g.id(), g.id(), g.maybe(3, "name=ann"))
		case "mirrored":
			g.add("item %d name=%s", g.id(), g.pick("ann Bob"))
		case "awaits":
			g.add("%s %d", g.pick("item item reject"), g.id())
		case "uploads":
			g.add("bytes %d", g.id())
		}
	}
}
