package telemetry

import (
	"fmt"
	"io"
	"os"
	"strings"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/skein/skein/pkg/secret"
)

// NewLog writes lines without secrets, as SKEIN_LOG_FORMAT says, from SKEIN_LOG_LEVEL or else from level up.
func NewLog(to io.Writer, level zapcore.Level) (*zap.Logger, error) {
	if name := strings.TrimSpace(os.Getenv("SKEIN_LOG_LEVEL")); name != "" {
		if level.Set(name) != nil {
			return nil, fmt.Errorf("SKEIN_LOG_LEVEL is %q; choose debug, info, warn or error", name)
		}
	}
	var encoder zapcore.Encoder
	switch format := strings.ToLower(strings.TrimSpace(os.Getenv("SKEIN_LOG_FORMAT"))); format {
	case "", "text":
		encoder = zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig())
	case "json":
		config := zap.NewProductionEncoderConfig()
		config.TimeKey, config.EncodeTime = "time", zapcore.RFC3339NanoTimeEncoder
		encoder = zapcore.NewJSONEncoder(config)
	default:
		return nil, fmt.Errorf("SKEIN_LOG_FORMAT is %q; choose text or json", format)
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(redacting{to})), level)), nil
}

// redacting is given whole lines.
type redacting struct{ to io.Writer }

func (r redacting) Write(line []byte) (int, error) {
	_, err := io.WriteString(r.to, secret.Redact(string(line)))
	return len(line), err
}

// IDField names a run or a session in a log line, unless there is none.
func IDField(key, id string) zap.Field {
	if id == "" {
		return zap.Skip()
	}
	return zap.String(key, id)
}
