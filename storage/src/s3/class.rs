//! Changing an object's class on S3, by copying it onto itself.

use futures::stream::{self, StreamExt, TryStreamExt};
use http::{Method, StatusCode};
use quick_xml::escape::escape;

use super::locks::shows_lock;
use crate::bucket::client::{Client, Reply, error_of, has_changed, header, in_path, with_query};
use crate::bucket::xml::{Element, garbled};
use crate::bucket::{ClassMove, class_name};
use crate::change::Step;
use crate::error::{Result, StorageError};

const MAX_PARTS: u64 = 10_000;
const PARTS_AT_ONCE: usize = 4;
const CLASS: &str = "x-amz-storage-class";
/// A copy loses these unless its request repeats them.
const NOT_COPIED: [&str; 4] = [
    "x-amz-server-side-encryption",
    "x-amz-server-side-encryption-aws-kms-key-id",
    "x-amz-server-side-encryption-bucket-key-enabled",
    "x-amz-website-redirect-location",
];
/// A copy in parts loses these too, and all the user's own metadata.
const DESCRIPTIONS: [&str; 6] = [
    "content-type",
    "content-encoding",
    "content-language",
    "content-disposition",
    "cache-control",
    "expires",
];

type Headers<'a> = Vec<(&'a str, &'a str)>;

struct Copier<'a> {
    client: &'a Client,
    job: ClassMove<'a>,
    url: String,
    source: String,
    /// The entity tag that the listing gave.
    tag: &'a str,
}

pub(super) async fn move_class(client: &Client, job: ClassMove<'_>) -> Result<Step> {
    let Some(original) = job.unchanged(client).await? else { return Ok(Step::Overtaken) };
    // A whole copy keeps the entity tag.
    if class_name(header(&original, CLASS)) != job.object.class.as_deref() {
        return Ok(Step::Overtaken);
    }
    // The lock would stay on the original, and the object that people read would have none.
    if shows_lock(&original) {
        return Ok(Step::LOCKED);
    }
    let (url, source) = (client.object_url(job.name)?, format!("/{}/{}", job.bucket, in_path(job.name)));
    let copier = Copier { client, job, url, source, tag: header(&original, "etag").unwrap_or_default() };
    let copied = if job.object.bytes > client.part_size {
        copier.in_parts(&original).await
    } else {
        copier.whole(&original).await
    };
    // A request whose reply was lost is sent again, and may then be refused because it has worked.
    let now = job.head(client).await?;
    let has_moved = now.is_some_and(|now| {
        job.has_size(&now)
            && class_name(header(&now, CLASS)).is_some_and(|class| class.eq_ignore_ascii_case(job.to))
    });
    match copied {
        _ if has_moved => Ok(job.copied(header(&original, "x-amz-version-id").unwrap_or("null"))),
        Ok(Step::Done { .. }) if job.unchanged(client).await?.is_some() => Err(job.not_moved()),
        Ok(Step::Done { .. }) => Ok(Step::Overtaken),
        other => other,
    }
}

/// Copies a key that does not exist onto itself, and asks for its tags.
pub(super) async fn try_moving(client: &Client, bucket: &str, name: &str, to: &str) -> Result<()> {
    let (url, source) = (client.object_url(name)?, format!("/{bucket}/{}", in_path(name)));
    let headers = [("x-amz-copy-source", source.as_str()), (CLASS, to), ("content-length", "0")];
    let is_absent = |reply: &Reply| matches!(reply.status().as_u16(), 404 | 501);
    let copy =
        client.send(Method::PUT, &url, &headers, "", |reply| is_absent(reply) || lacks_class(reply)).await?;
    if lacks_class(&copy) {
        return Err(no_such_class(to));
    }
    client.send(Method::GET, &with_query(&url, &[("tagging", "")]), &[], "", is_absent).await.map(drop)
}

fn lacks_class(reply: &Reply) -> bool {
    error_of(reply).0 == "InvalidStorageClass"
}

fn no_such_class(class: &str) -> StorageError {
    StorageError::permanent(format!(
        "the store has no class {class}: name one of its own with `offcut env update --class`"
    ))
}

fn repeated(original: &Reply, is_wanted: impl Fn(&str) -> bool) -> Result<Headers<'_>> {
    let wanted = original.headers().iter().filter(|(name, _)| is_wanted(name.as_str()));
    let unreadable = || StorageError::permanent("it has metadata that a copy cannot carry");
    wanted.map(|(name, value)| Ok((name.as_str(), value.to_str().map_err(|_| unreadable())?))).collect()
}

impl Copier<'_> {
    /// Gives the reply's document, or `None` if the object has changed. S3 may fail inside a 200.
    async fn request(
        &self,
        method: Method,
        url: &str,
        headers: &Headers<'_>,
        body: &str,
        document: &str,
    ) -> Result<Option<Element>> {
        let length = body.len().to_string();
        let mut headers = headers.clone();
        headers.push(("content-length", &length));
        let is_answer = |reply: &Reply| {
            has_changed(reply) || lacks_class(reply) || reply.status() == StatusCode::NOT_IMPLEMENTED
        };
        let mut reply = self.client.send(method.clone(), url, &headers, body, is_answer).await?;
        if reply.status() == StatusCode::NOT_IMPLEMENTED {
            // This store has no conditional write, so the condition on the source has to do.
            headers.retain(|(name, _)| *name != "if-match");
            reply = self
                .client
                .send(method, url, &headers, body, |reply| has_changed(reply) || lacks_class(reply))
                .await?;
        }
        match error_of(&reply) {
            _ if lacks_class(&reply) => Err(no_such_class(self.job.to)),
            (code, _) if has_changed(&reply) || code == "PreconditionFailed" => Ok(None),
            (code, message) if !code.is_empty() => Err(self.client.refusal(None, &code, &message)),
            _ => Element::parse(reply.body(), document).map(Some),
        }
    }

    fn source_headers(&self) -> Headers<'_> {
        vec![("x-amz-copy-source", &self.source), ("x-amz-copy-source-if-match", self.tag)]
    }

    fn outcome(&self, reply: Option<Element>) -> Step {
        reply.map_or(Step::Overtaken, |_| Step::Done { bytes: self.job.object.bytes })
    }

    /// Metadata and tags are copied by default.
    async fn whole(&self, original: &Reply) -> Result<Step> {
        let mut headers =
            [self.source_headers(), repeated(original, |name| NOT_COPIED.contains(&name))?].concat();
        headers.extend([(CLASS, self.job.to), ("if-match", self.tag)]);
        Ok(self.outcome(self.request(Method::PUT, &self.url, &headers, "", "CopyObjectResult").await?))
    }

    async fn in_parts(&self, original: &Reply) -> Result<Step> {
        if header(original, "x-amz-missing-meta").is_some() {
            return Err(StorageError::permanent("it has metadata that a copy in parts cannot carry"));
        }
        let tags = self.tags().await?;
        let is_wanted = |name: &str| {
            name.starts_with("x-amz-meta-") || NOT_COPIED.contains(&name) || DESCRIPTIONS.contains(&name)
        };
        let mut headers = repeated(original, is_wanted)?;
        headers.push((CLASS, self.job.to));
        headers.extend((!tags.is_empty()).then_some(("x-amz-tagging", tags.as_str())));
        let url = with_query(&self.url, &[("uploads", "")]);
        let begun = self.request(Method::POST, &url, &headers, "", "InitiateMultipartUploadResult").await?;
        let id = begun
            .as_ref()
            .and_then(|begun| begun.get("UploadId"))
            .ok_or_else(|| garbled("an upload with no id"))?;
        let step = self.fill(id).await;
        if !matches!(step, Ok(Step::Done { .. })) {
            let url = with_query(&self.url, &[("uploadId", id)]);
            if let Err(error) =
                self.client.send(Method::DELETE, &url, &[], "", |reply| reply.status() == 404).await
            {
                tracing::warn!("The parts of a copy that did not finish are left in the bucket: {error}");
            }
        }
        step
    }

    /// The object's tags, in the form of a query.
    async fn tags(&self) -> Result<String> {
        let has_none = |reply: &Reply| reply.status() == StatusCode::NOT_IMPLEMENTED;
        let reply = self
            .client
            .send(Method::GET, &with_query(&self.url, &[("tagging", "")]), &[], "", has_none)
            .await?;
        if has_none(&reply) {
            return Ok(String::new());
        }
        let document = Element::parse(reply.body(), "Tagging")?;
        let tags = document.child("TagSet").into_iter().flat_map(|set| set.all("Tag"));
        let encoded = |tag: &Element, field| in_path(tag.get(field).unwrap_or_default());
        Ok(Vec::from_iter(tags.map(|tag| format!("{}={}", encoded(tag, "Key"), encoded(tag, "Value"))))
            .join("&"))
    }

    async fn fill(&self, id: &str) -> Result<Step> {
        let bytes = self.job.object.bytes;
        let size = self.client.part_size.max(bytes.div_ceil(MAX_PARTS));
        let copy = |index: u64| async move {
            if !self.job.permit.ask().await {
                return Err(Ok(Step::Stopped));
            }
            let (number, range) = (
                (index + 1).to_string(),
                format!("bytes={}-{}", index * size, bytes.min((index + 1) * size) - 1),
            );
            let mut headers = self.source_headers();
            headers.push(("x-amz-copy-source-range", &range));
            let url = with_query(&self.url, &[("partNumber", &number), ("uploadId", id)]);
            let part = self.request(Method::PUT, &url, &headers, "", "CopyPartResult").await.map_err(Err)?;
            let part = part.ok_or(Ok(Step::Overtaken))?;
            let tag = part.get("ETag").ok_or_else(|| Err(garbled("a part with no entity tag")))?;
            Ok(format!("<Part><PartNumber>{number}</PartNumber><ETag>{}</ETag></Part>", escape(tag)))
        };
        let parts: Result<String, Result<Step>> =
            stream::iter(0..bytes.div_ceil(size)).map(copy).buffered(PARTS_AT_ONCE).try_collect().await;
        let parts = match parts {
            Ok(parts) => parts,
            Err(end) => return end,
        };
        if !self.job.permit.ask().await {
            return Ok(Step::Stopped);
        }
        // Some stores ignore conditions, and would put these parts over a newer object.
        if self.job.unchanged(self.client).await?.is_none() {
            return Ok(Step::Overtaken);
        }
        let (url, body) = (
            with_query(&self.url, &[("uploadId", id)]),
            format!("<CompleteMultipartUpload>{parts}</CompleteMultipartUpload>"),
        );
        let headers = vec![("content-type", "application/xml"), ("if-match", self.tag)];
        Ok(self.outcome(
            self.request(Method::POST, &url, &headers, &body, "CompleteMultipartUploadResult").await?,
        ))
    }
}
