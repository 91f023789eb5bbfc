//! The nightly job as it is usually written: for each site one SQL delete, one listing, and one delete for
//! each archive that has lost its record.

use std::time::Instant;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::aws::AmazonS3Builder;
use object_store::{ObjectStore, ObjectStoreExt};
use sqlx::PgPool;

use crate::data::NIGHTS;

/// As many sites at once as a worker does jobs.
const CONCURRENCY: usize = 4;

/// Copies the records into a plain table of the baseline's own.
pub async fn prepare(pool: &PgPool) {
    let copy = "DROP TABLE IF EXISTS public.site_backups;
        CREATE TABLE public.site_backups AS
            SELECT name AS site, location, taken_at FROM backups JOIN sites ON sites.id = site_id;
        CREATE INDEX ON public.site_backups (site, taken_at);
        ANALYZE public.site_backups";
    sqlx::raw_sql(copy).execute(pool).await.unwrap();
}

/// Gives the seconds that it took.
pub async fn run(
    pool: &PgPool,
    root: &str,
    options: impl IntoIterator<Item = (String, String)>,
    sites: usize,
) -> f64 {
    let builder = AmazonS3Builder::new().with_url(root).with_disable_bulk_delete(true);
    let configure = |builder: AmazonS3Builder, (key, value): (String, String)| {
        builder.with_config(key.parse().unwrap(), value)
    };
    let store = &options.into_iter().fold(builder, configure).build().unwrap();
    let clean = async |site: usize| {
        let expire =
            "DELETE FROM public.site_backups WHERE site = $1 AND taken_at < now() - make_interval(days => $2)
            RETURNING location";
        let expire = sqlx::query_scalar(expire).bind(format!("site-{site}")).bind(NIGHTS as i32 - 1);
        let expired: Vec<String> = expire.fetch_all(pool).await.unwrap();
        let listed: Vec<_> =
            store.list(Some(&format!("backups/site-{site}").into())).try_collect().await.unwrap();
        for object in listed.iter().filter(|object| expired.contains(&format!("{root}/{}", object.location)))
        {
            store.delete(&object.location).await.unwrap();
        }
    };
    let began = Instant::now();
    stream::iter(0..sites).for_each_concurrent(CONCURRENCY, clean).await;
    began.elapsed().as_secs_f64()
}
