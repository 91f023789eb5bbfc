//! One request of someone who is signed in. Rights are settled before anything is looked up, as in the API.

use axum::extract::{FromRequestParts, RawPathParams, Request};
use axum::http::{HeaderMap, Method};
use maud::{Markup, html};
use offcut_service::Operations;
use offcut_shared::access::sessions::Session;
use offcut_shared::access::tokens::{Role, Token};
use offcut_shared::protocol::environment::Environment;
use offcut_shared::queue::runs::Run;
use offcut_shared::{Code, Error, Result};

use crate::fields::{FORM_KEY, Fields};
use crate::slow::{Answer, PartKey, Progress, Work};
use crate::state::Console;
use crate::{cookies, parts};

/// The script sends this header when it asks again for a page that is changing.
const POLL: &str = "offcut-poll";

#[derive(Clone, Copy)]
pub enum Right {
    Viewer,
    Writer,
    Admin,
    InstanceAdmin,
}

#[derive(Clone)]
pub struct Visit {
    pub console: Console,
    /// Confined as the session's token is.
    pub operations: Operations,
    pub session: Session,
    /// The path and the query.
    pub address: String,
    pub is_post: bool,
    is_poll: bool,
    pub fields: Fields,
    /// The one that the path or its run names, or else the only one that the token may see.
    pub environment: Option<Environment>,
    run: Option<Run>,
    /// Why the form that was sent was refused.
    pub problem: Option<Error>,
}

/// Refuses a form unless it has the right key, and the browser does not say that another site sent it.
pub fn refuse_forgery(headers: &HeaderMap, has_key: bool) -> Result<()> {
    if has_key && headers.get("sec-fetch-site").is_none_or(|site| site == "same-origin") {
        return Ok(());
    }
    let cause =
        "that form is out of date or came from another site, so nothing was done: open its page again";
    Err(Code::Unauthenticated.error(cause))
}

impl Visit {
    /// `None` if the request has no session.
    pub async fn begin(console: Console, headers: &HeaderMap, address: String) -> Result<Option<Self>> {
        let Some(secret) = cookies::read(headers, cookies::SESSION) else { return Ok(None) };
        let Some((operations, session)) = console.operations.resume_session(secret).await? else {
            return Ok(None);
        };
        let (is_poll, (is_post, fields, environment, run, problem)) =
            (headers.contains_key(POLL), Default::default());
        Ok(Some(Self {
            console,
            operations,
            session,
            address,
            is_post,
            is_poll,
            fields,
            environment,
            run,
            problem,
        }))
    }

    /// Checks the right and the form's key, reads the fields, and finds what the path names.
    pub async fn admit(&mut self, right: Right, request: Request) -> Result<()> {
        let (mut parts, body) = request.into_parts();
        self.is_post = parts.method == Method::POST;
        self.require(right)?;
        self.fields = Fields::read(&parts, body).await?;
        if self.is_post {
            refuse_forgery(&parts.headers, self.session.has_form_key(self.fields.text(FORM_KEY)))?;
            self.console.slow_parts.forget(self.session.id);
        }
        let named = RawPathParams::from_request_parts(&mut parts, &()).await;
        let named = named.map_err(|_| Code::InvalidInput.error("the path is not UTF-8"))?;
        let named = named.iter().next().map(|(kind, value)| (kind == "run", value.to_owned()));
        let name = match named {
            Some((true, id)) => {
                let id = id.parse().map_err(|_| Code::InvalidInput.error("a run's id is a UUID"))?;
                let run = self.operations.run(id).await?;
                Some(self.run.insert(run).environment.clone())
            }
            Some((false, name)) => Some(name),
            None => self.session.token.environment.clone(),
        };
        if let Some(name) = name {
            self.environment = Some(self.operations.environment(&name).await?);
        }
        Ok(())
    }

    fn require(&self, right: Right) -> Result<()> {
        let Token { name, role, .. } = &self.session.token;
        let (needed, is_met) = match right {
            Right::Viewer => return Ok(()),
            Right::Writer => ("a writer", *role >= Role::Writer),
            Right::Admin => ("an admin", *role >= Role::Admin),
            Right::InstanceAdmin => {
                ("an admin of the whole instance", self.session.token.is_instance_admin())
            }
        };
        let refusal =
            || Code::RoleTooLow.error(format!("this needs {needed}, and the token {name} is not one"));
        is_met.then_some(()).ok_or_else(refusal)
    }

    pub fn may(&self, right: Right) -> bool {
        self.require(right).is_ok()
    }

    pub fn environment(&self) -> Result<&Environment> {
        self.environment.as_ref().ok_or_else(|| Code::Internal.error("this address names no environment"))
    }

    /// The environment's name.
    pub fn env(&self) -> Result<&str> {
        Ok(&self.environment()?.name)
    }

    pub fn run(&self) -> Result<&Run> {
        self.run.as_ref().ok_or_else(|| Code::Internal.error("this address names no run"))
    }

    /// The same visit, for showing its form again with what was typed and why it was refused.
    pub fn refused(&self, problem: Error) -> Self {
        Self { problem: Some(problem), ..self.clone() }
    }

    pub fn form(&self, action: &str, content: Markup) -> Markup {
        html! {
            form method="post" action=(action) {
                input type="hidden" name=(FORM_KEY) value=(self.session.form_key);
                (content)
            }
        }
    }

    /// A labelled text field that holds what was typed.
    pub fn input(&self, name: &str, label: &str, hint: &str) -> Markup {
        let is_invalid =
            self.problem.as_ref().is_some_and(|problem| problem.subject.as_deref() == Some(name));
        html! {
            div.field {
                label for=(name) { (label) }
                input id=(name) name=(name) value=(self.fields.text(name)) autocomplete="off" spellcheck="false"
                    aria-invalid=[is_invalid.then_some("true")] aria-describedby={ (name) "-hint" };
                small id={ (name) "-hint" } { (hint) }
            }
        }
    }

    /// Renders the part of a page that may take long, or else its progress. A page has at most one such part.
    pub async fn slowly<F>(&self, doing: &str, work: impl FnOnce(Self, Progress) -> F + Send) -> Markup
    where
        F: Future<Output = Result<Markup>> + Send + 'static,
    {
        self.slow_part(doing, Box::new(|progress| Box::pin(work(self.clone(), progress)))).await
    }

    async fn slow_part(&self, doing: &str, work: Work<'_>) -> Markup {
        let key = PartKey { session: self.session.id, name: format!("{doing} {}", self.address) };
        match self.console.slow_parts.ask(key, self.is_poll, work).await {
            Answer::Finished(result) => {
                html! { div #slow-part .stack { (result.unwrap_or_else(|error| parts::problem(&error))) } }
            }
            Answer::Working { done, steps } => html! {
                div #slow-part data-live=(self.address) {
                    section { (parts::progress(doing, done as u64, steps as u64)) }
                }
            },
        }
    }
}
