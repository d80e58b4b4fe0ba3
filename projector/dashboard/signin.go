package dashboard

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// linkLife is how long a link, and the browser that followed it, stays signed in.
const linkLife = 12 * time.Hour

// Link returns a URL under base that signs a browser in for twelve hours. Its
// token opens the dashboard and nothing else.
func (d *Dashboard) Link(base string) string {
	return strings.TrimSuffix(base, "/") + "/?token=" + d.token(time.Now().Add(linkLife).Unix())
}

func (d *Dashboard) sign(text string) string {
	mac := hmac.New(sha256.New, d.options.Secret)
	mac.Write([]byte("dashboard " + text))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:18])
}

func (d *Dashboard) token(expires int64) string {
	text := strconv.FormatInt(expires, 10)
	return text + "." + d.sign(text)
}

func (d *Dashboard) valid(token string) bool {
	text, _, _ := strings.Cut(token, ".")
	expires, err := strconv.ParseInt(text, 10, 64)
	return err == nil && time.Now().Unix() < expires && hmac.Equal([]byte(token), []byte(d.token(expires)))
}

// cookieName differs between dashboards, since a host's cookies are shared by all of its ports.
func (d *Dashboard) cookieName() string { return "muster-" + d.sign("cookie")[:8] }

// admit reports whether a request may go on. If not, it has been answered.
func (d *Dashboard) admit(w http.ResponseWriter, r *http.Request) bool {
	if token := r.URL.Query().Get("token"); d.valid(token) {
		http.SetCookie(w, &http.Cookie{ //nolint:gosec // Secure is set wherever there is TLS, which is everywhere but on loopback.
			Name: d.cookieName(), Value: token, Path: "/", MaxAge: int(linkLife.Seconds()),
			HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteLaxMode,
		})
		return true
	}
	if cookie, err := r.Cookie(d.cookieName()); err == nil && d.valid(cookie.Value) {
		return true
	}
	if credential, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok && d.options.Verify != nil && d.options.Verify(credential) == nil {
		return true
	}
	w.Header().Set("WWW-Authenticate", `Bearer realm="Muster"`)
	http.Error(w, "Not signed in. Run `muster dashboard` and open the link that it prints.", http.StatusUnauthorized)
	return false
}
