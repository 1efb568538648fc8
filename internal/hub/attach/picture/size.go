package picture

import (
	"image"
	"math"

	"golang.org/x/image/draw"
)

const (
	// Providers scale down, or refuse, what is much larger than this.
	maxEdge, maxArea = 1568, 1_600_000
	// smallEdge is for an agent with little room.
	smallEdge = 448

	// A picture that is this many times as long as it is broad is cut into parts.
	longRatio = 2.5
	maxParts  = 6
	// partBreadth keeps a page's text legible, and overlap keeps each of its lines whole in one part.
	partBreadth, overlap = 1280, 48
)

// A plan is one level: the size that the picture is scaled to, and the parts that are cut from that.
type plan struct {
	size  image.Point
	parts []image.Rectangle
}

func plans(size image.Point) (all []plan) {
	long, broad := max(size.X, size.Y), min(size.X, size.Y)
	if long > maxEdge && float64(long) > longRatio*float64(broad) {
		all = append(all, inParts(size))
	}
	whole := scaled(size, min(1, maxEdge/float64(long), math.Sqrt(maxArea/float64(size.X*size.Y))))
	all = append(all, inOne(whole))
	if long > smallEdge {
		all = append(all, inOne(scaled(size, smallEdge/float64(long))))
	}
	return all
}

func scaled(size image.Point, factor float64) image.Point {
	side := func(n int) int { return max(int(math.Round(float64(n)*factor)), 1) }
	return image.Pt(side(size.X), side(size.Y))
}

func inOne(size image.Point) plan { return plan{size, []image.Rectangle{{Max: size}}} }

// inParts cuts across the long side, at the largest scale at which [maxParts] hold it all.
func inParts(original image.Point) plan {
	for factor := min(1, partBreadth/float64(min(original.X, original.Y))); ; factor *= 0.95 {
		size := scaled(original, factor)
		long, broad := max(size.X, size.Y), min(size.X, size.Y)
		stride := min(maxEdge, maxArea/broad) - overlap
		count := (long - overlap + stride - 1) / stride
		if count > maxParts {
			continue
		}
		p := plan{size: size}
		for i := range count {
			from, to := (long-overlap)*i/count, (long-overlap)*(i+1)/count+overlap
			if size.Y > size.X {
				p.parts = append(p.parts, image.Rect(0, from, broad, to))
			} else {
				p.parts = append(p.parts, image.Rect(from, 0, to, broad))
			}
		}
		return p
	}
}

func resize(source image.Image, size image.Point) *image.RGBA {
	out, from := image.NewRGBA(image.Rectangle{Max: size}), source.Bounds()
	if from.Size() == size {
		draw.Draw(out, out.Rect, source, from.Min, draw.Src)
		return out
	}
	// The scaler takes 32 bytes for each column of the result and row of the source, so it gets a band at a time.
	band := max(512*size.Y/from.Dy(), 1)
	for top := 0; top < size.Y; top += band {
		bottom := min(top+band, size.Y)
		rows := image.Rect(from.Min.X, from.Min.Y+top*from.Dy()/size.Y, from.Max.X, from.Min.Y+bottom*from.Dy()/size.Y)
		draw.CatmullRom.Scale(out, image.Rect(0, top, size.X, bottom), source, rows, draw.Src, nil)
	}
	return out
}
