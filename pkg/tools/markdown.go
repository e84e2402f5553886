package tools

import (
	"net/http"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"golang.org/x/net/html"
)

// toMarkdown reduces a web page to what a model needs: its words, headings, lists, tables, links and code.
func toMarkdown(page string, request *http.Request) (string, error) {
	markdown := converter.NewConverter(
		converter.WithEscapeMode(converter.EscapeModeDisabled),
		converter.WithPlugins(
			base.NewBasePlugin(),
			commonmark.NewCommonmarkPlugin(commonmark.WithListEndComment(false)),
		),
	)
	markdown.Register.TagType("head", converter.TagTypeBlock, converter.PriorityEarly) // for the title
	markdown.Register.TagType("svg", converter.TagTypeRemove, converter.PriorityEarly)
	markdown.Register.TagType("template", converter.TagTypeRemove, converter.PriorityEarly)
	markdown.Register.RendererFor("img", converter.TagTypeInline, altText, converter.PriorityEarly)
	// The library's table plugin makes a cell for each that a span covers, so one colspan="1000000000" would use up the memory.
	markdown.Register.RendererFor("tr", converter.TagTypeBlock, tableRow, converter.PriorityEarly)
	return markdown.ConvertString(page, converter.WithContext(request.Context()), converter.WithDomain(request.URL.String()))
}

// altText stands for an image, whose address may be a megabyte of inline data.
func altText(_ converter.Context, out converter.Writer, image *html.Node) converter.RenderStatus {
	for _, attribute := range image.Attr {
		if attribute.Key == "alt" {
			_, _ = out.WriteString(attribute.Val)
		}
	}
	return converter.RenderSuccess
}

func tableRow(ctx converter.Context, out converter.Writer, row *html.Node) converter.RenderStatus {
	for cell := range row.ChildNodes() {
		if cell.Type == html.ElementNode {
			_, _ = out.WriteString("| ")
			ctx.RenderChildNodes(ctx, out, cell)
			_, _ = out.WriteString(" ")
		}
	}
	_, _ = out.WriteString("|\n")
	return converter.RenderSuccess
}
