package console

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"earshot/internal/hub/memory/recall"
	"earshot/internal/record"
)

// A graph shows a record, the records next to it, and a few next to those.
const (
	maxNear, maxFar = 7, 4
	// maxOpened bounds the lookups, and maxNodes the picture.
	maxOpened, maxNodes = 4, 14

	graphWidth, graphMargin = 340, 18
	nodeHeight, nodePitch   = 42, 50
	nodeIndent              = 24
)

// A graph is a picture of references: a tree, and arcs for what crosses it.
type graph struct {
	Width, Height int
	Nodes         []node
	// Branches and Arcs are SVG paths.
	Branches, Arcs []string
	// Rest has the record's own links that the picture leaves out.
	Rest []record.Link
}

type node struct {
	record.Link
	X, Y, Width int
	children    []record.Link
	// neighbours is everything that it links to, if that was looked up.
	neighbours []record.Link
}

// Kind is the prefix of its ID, which gives its colour.
func (n node) Kind() string {
	kind, _, _ := strings.Cut(n.ID, "_")
	return kind
}

// Letters is about how many fit on a line of it.
func (n node) Letters() int { return (n.Width - 14) * 3 / 20 }

// graphOf draws the references around a record, and any further ones given.
func graphOf(v *visit, id string, further ...record.Link) (graph, error) {
	g := graph{Width: graphWidth}
	summary, err := recall.Summary(v.r, v.viewer, id)
	if err != nil {
		return g, err
	}
	links, err := recall.Links(v.r, v.viewer, id)
	if err != nil {
		return g, err
	}
	if len(further) > 0 {
		// The record's own links must leave them some room.
		links = slices.Insert(links, min(len(links), maxOpened), further...)
	}
	placed := map[string]bool{id: true}
	near := take(links, placed, maxNear)
	nodes := make([]node, len(near))
	for i, link := range near {
		nodes[i].Link = link
		if i >= maxOpened || record.StepPrefix.Names(link.ID) {
			continue
		}
		if nodes[i].neighbours, err = recall.Links(v.r, v.viewer, link.ID); err != nil && !errors.Is(err, record.ErrForgotten) {
			return g, err
		}
		nodes[i].children = take(nodes[i].neighbours, placed, min(maxFar, maxNodes-len(placed)))
	}
	g.Rest = take(links, placed, len(links))
	g.lay(node{Link: record.Link{ID: id, Relation: "here", Summary: summary}}, nodes)
	return g, nil
}

// take returns the first links that are not placed yet, and marks them.
func take(links []record.Link, placed map[string]bool, most int) (taken []record.Link) {
	for _, link := range links {
		if len(taken) < most && !placed[link.ID] {
			placed[link.ID], taken = true, append(taken, link)
		}
	}
	return taken
}

func (g *graph) lay(root node, near []node) {
	root = g.add(root, nil)
	for _, n := range near {
		n = g.add(n, &root)
		for _, child := range n.children {
			g.add(node{Link: child}, &n)
		}
	}
	for _, from := range g.Nodes {
		for _, to := range g.Nodes[1:] {
			if leadsTo(from.neighbours, to) && !leadsTo(from.children, to) && (from.Y < to.Y || !leadsTo(to.neighbours, from)) {
				g.addArc(from, to)
			}
		}
	}
}

func leadsTo(from []record.Link, to node) bool {
	return slices.ContainsFunc(from, func(link record.Link) bool { return link.ID == to.ID })
}

func (g *graph) add(n node, parent *node) node {
	n.X, n.Y = 1, 1+len(g.Nodes)*nodePitch
	if parent != nil {
		n.X = parent.X + nodeIndent
		g.Branches = append(g.Branches, fmt.Sprintf("M%d %dV%dq0 8 8 8H%d", parent.X+11, parent.Y+nodeHeight, n.Y+nodeHeight/2-8, n.X))
	}
	n.Width = graphWidth - graphMargin - n.X
	g.Nodes, g.Height = append(g.Nodes, n), n.Y+nodeHeight+1
	return n
}

func (g *graph) addArc(from, to node) {
	const edge = graphWidth - graphMargin
	y1, y2 := from.Y+nodeHeight/2, to.Y+nodeHeight/2
	bulge := edge + min(10+max(y1-y2, y2-y1)/25, 23)
	g.Arcs = append(g.Arcs, fmt.Sprintf("M%d %dC%d %d %d %d %d %d", edge, y1, bulge, y1, bulge, y2, edge, y2))
}
